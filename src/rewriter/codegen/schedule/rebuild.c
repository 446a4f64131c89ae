// Gathers what the steps of control_rebuild need to know of the code.
#include "rewriter/codegen/schedule/rebuild.h"

// A register that is last written before all that a block can reach is never overwritten from there on.
typedef struct {
    int32_t last_write[LOCATION_COUNT];
    int32_t last_drain;       // counts as a write of every register
    int32_t *first_reachable; // by block
} Overwrites;

static void note_writes(Overwrites *overwrites, const Timing *timing, int32_t index) {
    for (unsigned i = 0; i < timing->write_count; i++)
        overwrites->last_write[timing->writes[i].location] = index;
}

static int32_t *find_first_reachable(Arena *arena, const Cfg *cfg) {
    // First the lowest target of any jump from each block or a later one, then what that target can reach.
    int32_t *first = NEW_RAW(arena, int32_t, cfg->blocks.count), lowest = INT32_MAX;
    for (int32_t number = (int32_t)cfg->blocks.count; number-- > 0;) {
        lowest = MIN(lowest, number);
        VEC_EACH (successor, &cfg->blocks.items[number].successors)
            lowest = MIN(lowest, *successor);
        first[number] = lowest;
    }
    for (size_t number = 0; number < cfg->blocks.count; number++)
        first[number] =
            first[number] == (int32_t)number ? cfg->blocks.items[number].first : first[first[number]];
    return first;
}

static bool starts_events(const Timing *timing) {
    return timing->traits.asynchronous |
           ((timing->barriers[EVENT_READ] & timing->barriers[EVENT_WRITE]) != NO_BARRIER);
}

// Reads each instruction once, with few branches that depend on it.
static void survey(Rebuild *rebuild, Overwrites *overwrites, uint8_t *marks) {
    static const Triggers by_role[] = {[ROLE_ARITHMETIC] = AT_ANY,
                                       [ROLE_PLAIN] = AT_ANY,
                                       [ROLE_FENCE] = AT_ANY | AT_FENCE,
                                       [ROLE_DRAIN] = AT_ANY | AT_FENCE | AT_DRAIN,
                                       [ROLE_EXPORT] = AT_ANY | AT_FENCE | AT_DRAIN};
    const Instruction *instruction = rebuild->kernel->code.items;
    const Timing *timing = rebuild->timings;
    const int32_t *block_of = rebuild->cfg->block_of;
    Triggers *triggers = rebuild->triggers;
    uint8_t *old_stalls = rebuild->old_stalls;
    int32_t *starter = rebuild->starters.items, count = (int32_t)rebuild->kernel->code.count;
    for (int32_t index = 0; index < count; index++, instruction++, timing++) {
        Triggers own = by_role[timing->traits.role] |
                       (Triggers)instruction->control.wait_mask << OLD_WAITS_SHIFT |
                       predicate_triggers(timing->write_filter) |
                       (~instruction->marks & INSTRUCTION_EDITED) * (AT_UNEDITED / INSTRUCTION_EDITED);
        if (own & AT_DRAIN)
            overwrites->last_drain = index;
        if (timing->counted_barrier != NO_BARRIER) {
            own |= TESTS_COUNT;
            rebuild->counted_barriers |= barrier_bit(timing->counted_barrier);
        }
        triggers[index] = own;
        *starter = index;
        starter += timing->traits.asynchronous | timing->traits.commits_group |
                   has_barrier(instruction->control) | (timing->barriers[EVENT_WRITE] == UNIT_COUNTER);
        note_writes(overwrites, timing, index);
        old_stalls[index] = timing->stall;
        marks[block_of[index]] |= instruction->marks;
    }
    rebuild->starters.count = starter - rebuild->starters.items;
}

static void describe_events(Rebuild *rebuild, const Overwrites *overwrites, int32_t index) {
    const Timing *timing = &rebuild->timings[index];
    int32_t first = overwrites->first_reachable[rebuild->cfg->block_of[index]];
    int32_t overwritten_from = overwrites->last_drain >= first ? -1 : first;
    uint64_t read[AT_ISSUE + 1] = {0}, written[AT_ISSUE + 1] = {0};
    for (const Use *use = timing->reads; use < timing->writes; use++)
        read[use->until] |=
            location_filter(use->location) * (overwrites->last_write[use->location] >= overwritten_from);
    for (const Use *use = timing->writes; use < timing->writes + timing->write_count; use++)
        written[use->until] |= location_filter(use->location);
    for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
        rebuild->events[index][kind] = (Event){.filter = read[kind] | written[kind],
                                               .need = NEVER_NEEDED,
                                               .old_barrier = timing->barriers[kind],
                                               .writes = written[kind]};
    rebuild->events[index][EVENT_WRITE].awaited =
        rebuild->kernel->code.items[index].marks & INSTRUCTION_AWAITED && timing->write_count;
    rebuild->fence_barriers |=
        (barriers_set(timing) | timing->traits.commits_group) * (timing->traits.role >= ROLE_FENCE);
    rebuild->triggers[index] |= starts_events(timing) * STARTS_EVENTS;
}

static void release_barriers(Rebuild *rebuild, int32_t index) {
    Timing *timing = &rebuild->timings[index];
    for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
        if (!timing->traits.asynchronous ||
            !(barrier_bit(timing->barriers[kind]) & rebuild->counted_barriers))
            timing->barriers[kind] = NO_BARRIER;
}

// A fence that comes with no barrier gets one, and is waited for before anything that it could order.
static void prepare_new_fence(Rebuild *rebuild, int32_t index) {
    Timing *timing = &rebuild->timings[index];
    if (timing->traits.commits_group)
        timing->barriers[EVENT_WRITE] = 0; // the barrier of the compiler's cp.async groups
    else if (timing->traits.asynchronous && timing->write_count && timing->traits.pipe == PIPE_MEMORY)
        rebuild->events[index][EVENT_WRITE].awaited = true;
}

// Whether asynchronous instructions came, went or moved, so that the compiler's barriers may no longer suit.
static bool needs_new_barriers(const Rebuild *rebuild, const int32_t *starter, const int32_t *end) {
    for (; starter < end; starter++) {
        const Instruction *instruction = &rebuild->kernel->code.items[*starter];
        if (instruction->marks & INSTRUCTION_EDITED &&
            (rebuild->timings[*starter].traits.asynchronous || has_barrier(instruction->control)))
            return true;
    }
    return false;
}

static void prepare_starter(Rebuild *rebuild, int32_t index, bool release) {
    const Instruction *instruction = &rebuild->kernel->code.items[index];
    const Timing *timing = &rebuild->timings[index];
    if (timing->traits.role < ROLE_FENCE && release)
        release_barriers(rebuild, index);
    else if (timing->traits.role >= ROLE_FENCE && instruction->marks & INSTRUCTION_EDITED &&
             !has_barrier(instruction->control))
        prepare_new_fence(rebuild, index);
    rebuild->triggers[index] =
        (rebuild->triggers[index] & ~STARTS_EVENTS) | starts_events(timing) * STARTS_EVENTS;
}

// `starter` is the block's first or an earlier one. Returns the first after the block.
static const int32_t *prepare_block(Rebuild *rebuild, const Block *block, const int32_t *starter) {
    const int32_t *last = rebuild->starters.items + rebuild->starters.count;
    while (starter < last && *starter < block->first)
        starter++;
    const int32_t *end = starter;
    while (end < last && *end < block->end)
        end++;
    bool release = needs_new_barriers(rebuild, starter, end);
    for (; starter < end; starter++)
        prepare_starter(rebuild, *starter, release);
    for (int32_t index = block->first; index < block->end; index++) {
        Timing *timing = &rebuild->timings[index];
        timing->waits = timing->listed_waits;
        // The count was for other loads. It comes down again as far as their readers need.
        if (timing->counted_barrier < SCOREBOARD_BARRIERS && release &&
            rebuild->triggers[index] & AT_UNEDITED &&
            !(barrier_bit(timing->counted_barrier) & rebuild->fence_barriers))
            timing->count_left = MAX_COUNT;
    }
    return end;
}

static void survey_blocks(Rebuild *rebuild, const uint8_t *marks) {
    const Kernel *kernel = rebuild->kernel;
    const Block *block = rebuild->cfg->blocks.items;
    size_t last = rebuild->cfg->blocks.count - 1;
    for (size_t number = 0; number < last; number++, block++) {
        rebuild->triggers[block->end - 1] |= (block[1].loop_depth > block->loop_depth) * AT_FENCE;
        rebuild->changed[number] = marks[number] & EDIT_MARKS;
        if (kernel->code.items[block->end].marks & INSTRUCTION_AFTER_GAP)
            rebuild->changed[number] = block_changed(kernel, block);
    }
    rebuild->changed[last] = marks[last] & EDIT_MARKS;
}

Rebuild begin_rebuild(Arena *arena, Kernel *kernel, const Cfg *cfg) {
    int32_t count = (int32_t)kernel->code.count;
    Rebuild rebuild = {.arena = arena,
                       .kernel = kernel,
                       .cfg = cfg,
                       .timings = timings_build(arena, kernel, 0, count),
                       .triggers = NEW_RAW(arena, Triggers, count),
                       .old_stalls = NEW_RAW(arena, uint8_t, count),
                       .changed = NEW_RAW(arena, bool, cfg->blocks.count),
                       .compiled = compiled_code(arena, kernel),
                       .keeps_yield = NEW(arena, bool, count),
                       .starters = {NEW_RAW(arena, int32_t, count), 0, count},
                       .events = arena_alloc_raw(arena, count, sizeof *rebuild.events),
                       .texture_waits = NEW(arena, uint8_t, count)};
    Overwrites overwrites = {.last_drain = -1, .first_reachable = find_first_reachable(arena, cfg)};
    memset(overwrites.last_write, 0xff, sizeof overwrites.last_write);
    uint8_t *marks = NEW(arena, uint8_t, cfg->blocks.count); // the union of each block's
    survey(&rebuild, &overwrites, marks);
    survey_blocks(&rebuild, marks);
    VEC_EACH (index, &rebuild.starters)
        describe_events(&rebuild, &overwrites, *index);
    const int32_t *starter = rebuild.starters.items;
    for (size_t number = 0; number < cfg->blocks.count && kernel->arch->family >= FAMILY_MAXWELL; number++)
        if (rebuild.changed[number])
            starter = prepare_block(&rebuild, &cfg->blocks.items[number], starter);
    return rebuild;
}
