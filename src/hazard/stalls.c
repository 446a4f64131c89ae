// Chooses stalls: the shortest that keep every distance, first inside each block and then across its edges.
#include "hazard/distance.h"
#include "hazard/rebuild.h"
#include "isa/bundle.h"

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
static unsigned stall_floor(const Timing *timing, bool edited, bool shrink) {
    bool kept = !timing->stall | !shrink | (timing->traits.role >= ROLE_FENCE);
    const uint8_t floors[] = {MAX(timing->traits.least_stall, 1), timing->stall, timing->traits.usual_stall};
    return floors[edited ? 2 : kept];
}

// In cycles from the start of a block.
typedef struct {
    uint32_t issue;
    uint32_t horizon; // the latencies of this instruction and all before it are over
} Slot;

// `slots` has room for the block, and an empty one before that.
static void stall_block(Rebuild *rebuild, const Block *block, bool shrink, Slot *slots) {
    const Arch *arch = rebuild->kernel->arch;
    Timing *timings = rebuild->timings + block->first;
    const Triggers *triggers = rebuild->triggers + block->first;
    DistanceMode mode = shrink ? DISTANCE_SAFE : DISTANCE_LEAST;
    uint32_t port_free[ISSUE_PORTS] = {0}, time = 0;
    for (int32_t index = 0, count = block->end - block->first; index < count; index++) {
        Timing *timing = &timings[index];
        time = MAX(time, port_free[timing->traits.issue_port]);
        for (int32_t earlier = index - 1; slots[earlier].horizon > time; earlier--)
            if (slots[earlier].issue + timings[earlier].reach > time) {
                uint32_t issue = slots[earlier].issue;
                time = issue + required_distance(arch, &timings[earlier], timing, mode, time - issue).cycles;
            }
        if (index)
            timing[-1].stall = time - slots[index - 1].issue;
        slots[index] = (Slot){time, MAX(slots[index - 1].horizon, time + timing->reach)};
        port_free[timing->traits.issue_port] = (time + timing->traits.issue_cycles) * shrink;
        port_free[0] = 0; // which stands for no port
        time += timing->stall = stall_floor(timing, !(triggers[index] & AT_UNEDITED), shrink);
    }
}

static void note_shortfall(void *context, const Shortfall *shortfall) {
    unsigned *missing = context;
    *missing = MAX(*missing, shortfall->required.cycles - shortfall->actual);
}

// Whether each block, or one that may run before its latencies are over, has changed.
static const bool *find_changes_near(const Rebuild *rebuild) {
    enum { DEPTH = 3 };
    int32_t count = (int32_t)rebuild->cfg->blocks.count;
    bool *near = NEW_RAW(rebuild->arena, bool, count), *further = NEW_RAW(rebuild->arena, bool, count);
    int32_t(*next)[2] = arena_alloc_raw(rebuild->arena, count, sizeof *next);
    for (int32_t number = 0; number < count; number++) {
        const Indices *successors = &rebuild->cfg->blocks.items[number].successors;
        const int32_t *first = successors->count ? successors->items : &number;
        near[number] = rebuild->changed[number] | (successors->count > 2);
        next[number][0] = first[0];
        next[number][1] = first[successors->count > 1];
    }
    for (unsigned depth = 0; depth < DEPTH; depth++) {
        for (int32_t number = 0; number < count; number++)
            further[number] = near[number] | near[next[number][0]] | near[next[number][1]];
        memcpy(near, further, count);
    }
    return near;
}

// A block's last instruction waits out what its successors would otherwise meet too soon.
static void stall_edges(Rebuild *rebuild) {
    unsigned missing;
    PathWalk walk = {rebuild->kernel, rebuild->cfg, rebuild->timings, note_shortfall, &missing, NULL};
    path_walk_begin(rebuild->arena, &walk);
    const bool *change_is_near = find_changes_near(rebuild);
    for (int32_t number = 0; number < (int32_t)rebuild->cfg->blocks.count; number++) {
        const Block *block = &rebuild->cfg->blocks.items[number];
        unsigned to_end = missing = 0;
        for (int32_t index = block->end - 1; index >= block->first && to_end < LONGEST_REACH; index--) {
            to_end += rebuild->timings[index].stall;
            if (to_end < rebuild->timings[index].reach)
                find_shortfalls(&walk, index, change_is_near[number]);
        }
        rebuild->timings[block->end - 1].stall += missing;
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
    Slot *slots = NEW_RAW(rebuild->arena, Slot, count + 1);
    slots[0] = (Slot){0};
    for (size_t number = 0; number < cfg->blocks.count; number++)
        if (disturbed[number])
            stall_block(rebuild, &cfg->blocks.items[number], rebuild->changed[number], slots + 1);
    stall_edges(rebuild);
}
