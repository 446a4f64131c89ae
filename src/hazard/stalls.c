// Chooses stalls: the shortest that keep every distance, first inside each block and then across its edges.
#include "hazard/distance.h"
#include "hazard/rebuild.h"
#include "isa/bundle.h"

static bool barriers_changed(const Rebuild *rebuild, int32_t index) {
    const Timing *timing = &rebuild->timings[index];
    Control control = rebuild->kernel->code.items[index].control;
    return rebuild->kernel->arch->family >= FAMILY_MAXWELL &&
           (timing->waits & ~control.wait_mask || timing->barriers[EVENT_READ] != control.read_barrier ||
            timing->barriers[EVENT_WRITE] != control.write_barrier);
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
static unsigned stall_floor(const Rebuild *rebuild, int32_t index, bool shrink) {
    const Timing *timing = &rebuild->timings[index];
    if (rebuild->kernel->code.items[index].marks & INSTRUCTION_EDITED)
        return timing->traits.usual_stall;
    if (!timing->stall || !shrink || timing->traits.role >= ROLE_FENCE)
        return timing->stall;
    return MAX(timing->traits.least_stall, 1);
}

static void stall_block(Rebuild *rebuild, const Block *block, bool shrink, uint32_t *issue) {
    Timing *timings = rebuild->timings;
    uint32_t port_free[ISSUE_PORTS] = {0};
    int32_t oldest = block->first; // the latencies of those before it are over
    for (int32_t index = block->first; index < block->end; index++) {
        Timing *timing = &timings[index];
        uint32_t time = index == block->first ? 0 : issue[index - 1] + timing[-1].stall;
        if (shrink && timing->traits.issue_port)
            time = MAX(time, port_free[timing->traits.issue_port]);
        while (oldest < index && issue[oldest] + timings[oldest].reach <= time)
            oldest++;
        for (int32_t earlier = index - 1; earlier >= oldest; earlier--)
            if (issue[earlier] + timings[earlier].reach > time) {
                unsigned cycles = required_distance(rebuild->kernel->arch, &timings[earlier], timing,
                                                    shrink ? DISTANCE_SAFE : DISTANCE_LEAST)
                                      .cycles;
                time = MAX(time, issue[earlier] + cycles);
            }
        if (index > block->first)
            timing[-1].stall = time - issue[index - 1];
        issue[index] = time;
        port_free[timing->traits.issue_port] = time + timing->traits.issue_cycles;
        timing->stall = stall_floor(rebuild, index, shrink);
    }
}

static void note_shortfall(void *context, const Shortfall *shortfall) {
    unsigned *missing = context;
    *missing = MAX(*missing, shortfall->required.cycles - shortfall->actual);
}

// Whether the block, or one that may run before its latencies are over, has changed.
static bool change_is_near(const Rebuild *rebuild, int32_t block, unsigned depth) {
    const Indices *successors = &rebuild->cfg->blocks.items[block].successors;
    if (rebuild->changed[block] || successors->count > 2)
        return true;
    VEC_EACH (successor, successors)
        if (depth && change_is_near(rebuild, *successor, depth - 1))
            return true;
    return false;
}

// A block's last instruction waits out what its successors would otherwise meet too soon.
static void stall_edges(Rebuild *rebuild) {
    unsigned missing;
    PathWalk walk = {rebuild->kernel, rebuild->cfg, rebuild->timings, note_shortfall, &missing, NULL};
    path_walk_begin(rebuild->arena, &walk);
    for (int32_t number = 0; number < (int32_t)rebuild->cfg->blocks.count; number++) {
        const Block *block = &rebuild->cfg->blocks.items[number];
        bool safe = change_is_near(rebuild, number, 3);
        unsigned to_end = missing = 0;
        for (int32_t index = block->end - 1; index >= block->first && to_end < LONGEST_REACH; index--) {
            to_end += rebuild->timings[index].stall;
            if (to_end < rebuild->timings[index].reach)
                find_shortfalls(&walk, index, safe);
        }
        rebuild->timings[block->end - 1].stall += missing;
    }
}

void choose_stalls(Rebuild *rebuild) {
    uint32_t *issue = NEW_RAW(rebuild->arena, uint32_t, rebuild->kernel->code.count);
    for (size_t number = 0; number < rebuild->cfg->blocks.count; number++) {
        const Block *block = &rebuild->cfg->blocks.items[number];
        bool disturbed = rebuild->changed[number];
        for (int32_t index = block->first; index < block->end; index++) {
            disturbed |= barriers_changed(rebuild, index);
            if (!rebuild->timings[index].stall && !pair_holds(rebuild, index))
                rebuild->timings[index].stall = 1;
        }
        if (disturbed)
            stall_block(rebuild, block, rebuild->changed[number], issue);
    }
    stall_edges(rebuild);
}
