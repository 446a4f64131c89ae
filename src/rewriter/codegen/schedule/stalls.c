// Chooses stalls: the shortest that keep every distance, first inside each block and then across its edges.
#include "isa/bundle.h"
#include "rewriter/codegen/schedule/rebuild.h"
#include "timing/distance.h"
#include "timing/paths.h"

static bool barriers_changed(const Timing *timing, const Control *control) {
    return (timing->waits & ~control->wait_mask) | (timing->barriers[EVENT_READ] ^ control->read_barrier) |
           (timing->barriers[EVENT_WRITE] ^ control->write_barrier);
}

// Only the compiler's own pairs issue together, and on Kepler not across two bundles.
static bool pair_holds(const Rebuild *rebuild, int32_t index) {
    const Kernel *kernel = rebuild->kernel;
    const Instruction *first = &kernel->code.items[index];
    if ((size_t)index + 1 == kernel->code.count || first->marks & INSTRUCTION_EDITED ||
        is_marked(first + 1) ||
        rebuild->timings[index + 1].waits & ~first[1].control.wait_mask & -(first[1].opcode != OP_DEPBAR))
        return false;
    unsigned slots = bundle_slots(kernel->arch);
    return kernel->arch->family == FAMILY_MAXWELL || index % slots != slots - 1;
}

// A fence may need its stall for reasons that no dependence shows, so it keeps the compiler's.
static unsigned stall_floor(Rebuild *rebuild, int32_t index, bool shrink) {
    const Timing *timing = &rebuild->timings[index];
    bool is_fence = timing->traits.role >= ROLE_FENCE;
    if (!(rebuild->kernel->code.items[index].marks & INSTRUCTION_EDITED))
        return is_fence || !shrink || !timing->stall ? timing->stall : MAX(timing->traits.least_stall, 1);
    const Compiled *compiled = is_fence ? compiled_as(&rebuild->compiled, index) : NULL;
    return compiled ? MAX(compiled->timing.stall, MAX(timing->traits.least_stall, 1))
                    : timing->traits.usual_stall;
}

static void keep_yields(Rebuild *rebuild, int32_t earlier, int32_t later) {
    const Block *from = block_at(rebuild->cfg, earlier), *to = block_at(rebuild->cfg, later);
    bool is_straight = from == to && earlier < later;
    for (int32_t index = earlier; index < (is_straight ? later : from->end); index++)
        rebuild->keeps_yield[index] = true;
    for (int32_t index = to->first; index < later && !is_straight; index++)
        rebuild->keeps_yield[index] = true;
}

// For two instructions that are `elapsed` cycles apart so far. Where no edit came near, the compiler's stalls
// are still there, and only a new wait can call for more.
static unsigned distance_between(Rebuild *rebuild, int32_t earlier, int32_t later, unsigned elapsed,
                                 DistanceMode mode) {
    const Timing *timings = rebuild->timings;
    unsigned cycles =
        required_distance(rebuild->kernel->arch, &timings[earlier], &timings[later], mode).cycles;
    cycles = MAX(cycles, elapsed);
    if (mode != DISTANCE_SAFE)
        return cycles;
    Fallback fallback = fallback_distance(&rebuild->compiled, timings, earlier, later, cycles);
    if (fallback.is_compilers)
        keep_yields(rebuild, earlier, later);
    return MAX(cycles, fallback.cycles);
}

// `issues` is by instruction, in cycles from the start of its block.
static void stall_block(Rebuild *rebuild, const Block *block, bool shrink, uint32_t *issues) {
    Timing *timings = rebuild->timings;
    uint32_t port_free[ISSUE_PORTS] = {0}, time = 0;
    int32_t oldest = block->first; // all before it are out of reach
    for (int32_t index = block->first; index < block->end; index++) {
        Timing *timing = &timings[index];
        unsigned port = timing->traits.issue_port;
        time = MAX(time, port_free[port]);
        while (oldest < index && issues[oldest] + timings[oldest].reach <= time)
            oldest++;
        for (int32_t earlier = index - 1; earlier >= oldest; earlier--)
            if (issues[earlier] + timings[earlier].reach > time)
                time = issues[earlier] + distance_between(rebuild, earlier, index, time - issues[earlier],
                                                          shrink ? DISTANCE_SAFE : DISTANCE_LEAST);
        if (index > block->first)
            timing[-1].stall = time - issues[index - 1];
        issues[index] = time;
        if (port && shrink)
            port_free[port] = time + timing->traits.issue_cycles;
        time += timing->stall = stall_floor(rebuild, index, shrink);
    }
}

// What the paths out of one block need.
typedef struct {
    Rebuild *rebuild;
    bool meets_change; // one of them passes through a changed block
    unsigned missing;  // cycles
} Exits;

static void note_change(void *context, const Step *step) {
    Exits *exits = context;
    exits->meets_change |= exits->rebuild->changed[exits->rebuild->cfg->block_of[step->later]];
}

static void note_shortfall(void *context, const Step *step) {
    Exits *exits = context;
    const Cfg *cfg = exits->rebuild->cfg;
    if (cfg->block_of[step->later] == cfg->block_of[step->earlier] && step->later > step->earlier &&
        !exits->rebuild->changed[cfg->block_of[step->earlier]])
        return;
    DistanceMode mode = exits->meets_change ? DISTANCE_SAFE
                        : step->exclusive   ? DISTANCE_EXCLUSIVE
                                            : DISTANCE_LEAST;
    unsigned cycles = distance_between(exits->rebuild, step->earlier, step->later, step->elapsed, mode);
    exits->missing = MAX(exits->missing, cycles - step->elapsed);
}

// Walks from the instructions whose reach goes beyond the end of the block.
static void walk_exits(PathWalk *walk, const Block *block) {
    unsigned to_end = 0;
    for (int32_t index = block->end - 1; index >= block->first && to_end < LONGEST_REACH; index--) {
        to_end += walk->timings[index].stall;
        if (to_end < walk->timings[index].reach)
            walk_paths(walk, index);
    }
}

// A block's last instruction waits out what its successors would otherwise meet too soon.
static void stall_edges(Rebuild *rebuild) {
    Exits exits;
    PathWalk walk = {rebuild->kernel, rebuild->cfg, rebuild->timings, .context = &exits};
    path_walk_begin(rebuild->arena, &walk);
    for (size_t number = 0; number < rebuild->cfg->blocks.count; number++) {
        const Block *block = &rebuild->cfg->blocks.items[number];
        exits = (Exits){rebuild, rebuild->changed[number], 0};
        walk.visit = note_change;
        walk.counts_delays = false;
        walk_exits(&walk, block);
        walk.visit = note_shortfall;
        walk.counts_delays = !exits.meets_change;
        walk_exits(&walk, block);
        rebuild->timings[block->end - 1].stall += exits.missing;
    }
}

void choose_stalls(Rebuild *rebuild) {
    const Cfg *cfg = rebuild->cfg;
    const Instruction *code = rebuild->kernel->code.items;
    int32_t count = (int32_t)rebuild->kernel->code.count;
    bool *disturbed = arena_copy(rebuild->arena, rebuild->changed, cfg->blocks.count);
    bool has_barriers = rebuild->kernel->arch->family >= FAMILY_MAXWELL;
    Timing *timing = rebuild->timings;
    for (int32_t index = 0; index < count; index++, timing++) {
        if (has_barriers && barriers_changed(timing, &code[index].control))
            disturbed[cfg->block_of[index]] = true;
        if (!timing->stall && !pair_holds(rebuild, index))
            timing->stall = 1;
    }
    uint32_t *issues = NEW_RAW(rebuild->arena, uint32_t, count);
    for (size_t number = 0; number < cfg->blocks.count; number++)
        if (disturbed[number])
            stall_block(rebuild, &cfg->blocks.items[number], rebuild->changed[number], issues);
    stall_edges(rebuild);
}
