// Schedules regions: the runs of instructions between the fences of a block. Registers stay as they are, so
// only instructions that are truly independent change places.
#include "rewriter/codegen/schedule/schedule.h"

#include "rewriter/codegen/schedule/dependences.h"

// A new order must save this share of the estimate, and this many cycles: other warps fill shorter gaps.
enum { LEAST_GAIN_PERCENT = 4, LEAST_GAIN_CYCLES = 40 };
enum { LEAST_REGION = 3 };

typedef struct {
    Arena *arena;
    Kernel *kernel;
    Graph graph;      // of the region, and of the fence that follows it, which stays last
    unsigned movable; // the nodes without that fence
    Clock clock;
    uint32_t height[MAX_REGION]; // the longest path from each node
    uint16_t floor[MAX_REGION];  // the nodes below this one must issue before it
    uint16_t order[MAX_REGION];
} Scheduler;

// Results that arrive after the end hold up later code, although less surely.
static uint32_t cost_between(uint32_t end, uint32_t last_result) {
    return end + (MAX(last_result, end) - end) / 2;
}

static uint32_t cost_of(const Clock *clock) {
    return cost_between(clock->now, clock->last_result);
}

// Returns a cost that no order can go below: the nodes issue one at a time, and each after its longest path.
static uint32_t run_in_order(const Graph *graph, Clock *clock) {
    uint32_t soonest[MAX_REGION], end = 0, last_result = 0, busy = 0;
    clock_start(clock);
    for (unsigned node = 0; node < graph->count; node++) {
        uint32_t ready = 0, path = 0;
        for (uint32_t edge = graph->starts[node]; edge < graph->starts[node + 1]; edge++) {
            Dependence dependence = graph->edges.items[edge];
            ready = MAX(ready, clock->issue[dependence.from] + dependence.cycles);
            path = MAX(path, soonest[dependence.from] + MAX(dependence.cycles, 1));
        }
        clock_issue(graph, clock, node, ready);
        const Timing *timing = &graph->timings[node];
        unsigned stall = MAX(timing->traits.least_stall, 1);
        soonest[node] = path;
        busy += stall;
        end = MAX(end, path + stall);
        last_result = MAX(last_result, (path + timing->traits.typical_cycles) * !!timing->write_count);
    }
    return cost_between(MAX(end, busy), last_result);
}

static void find_heights(Scheduler *scheduler) {
    const Graph *graph = &scheduler->graph;
    for (unsigned node = 0; node < graph->count; node++)
        scheduler->height[node] =
            graph->timings[node].write_count ? graph->timings[node].traits.typical_cycles : 0;
    for (size_t edge = graph->edges.count; edge-- > 0;) {
        Dependence dependence = graph->edges.items[edge];
        uint32_t *height = &scheduler->height[dependence.from];
        *height = MAX(*height, scheduler->height[dependence.to] + MAX(dependence.cycles, 1));
    }
}

static bool reads_unseen_register(const Timing *timing, const bool *seen) {
    for (unsigned i = 0; i < timing->read_count; i++)
        if (timing->reads[i].location < LOCATION_UNIFORM && !seen[timing->reads[i].location])
            return true;
    return false;
}

// The graph does not know of operations that were in flight before the region. The compiler's waits for
// them do, so such a wait does not move up, and nothing that may depend on it moves above it.
static void find_floors(Scheduler *scheduler) {
    const Graph *graph = &scheduler->graph;
    bool seen[LOCATION_COUNT] = {0};
    unsigned accounted = 0, floor = 0;
    for (unsigned node = 0; node < graph->count; node++) {
        const Timing *timing = &graph->timings[node];
        bool waits = timing->waits & ~accounted;
        scheduler->floor[node] =
            waits || node == scheduler->movable                                             ? node
            : timing->traits.role != ROLE_ARITHMETIC || reads_unseen_register(timing, seen) ? floor
                                                                                            : 0;
        floor = waits ? node + 1 : floor;
        accounted |= timing->waits | barriers_set(timing);
        for (unsigned i = 0; i < timing->read_count && !floor; i++)
            seen[timing->reads[i].location] = true;
        for (unsigned i = 0; i < timing->write_count; i++)
            seen[timing->writes[i].location] = true;
    }
}

typedef struct {
    uint16_t node;
    uint32_t ready;
} Candidate;

// The candidate that can issue first, and of those the one with the longest path after it.
static unsigned pick(const Scheduler *scheduler, const Candidate *candidates, unsigned count,
                     unsigned lowest) {
    unsigned best = 0;
    uint64_t best_key = UINT64_MAX;
    for (unsigned i = 0; i < count; i++) {
        unsigned node = candidates[i].node;
        uint64_t time =
            earliest_issue(&scheduler->clock, &scheduler->graph.timings[node], candidates[i].ready);
        uint64_t key = time << 40 | (uint64_t)(0xffffff - scheduler->height[node]) << 16 | node;
        if (key < best_key && scheduler->floor[node] <= lowest) {
            best = i;
            best_key = key;
        }
    }
    return best;
}

// The graph's edges, turned round: node n's dependents are nodes[starts[n]] up to nodes[starts[n + 1]].
typedef struct {
    uint32_t starts[MAX_REGION + 2];
    uint16_t *nodes;
} Dependents;

static void find_dependents(Arena *arena, const Graph *graph, Dependents *dependents) {
    memset(dependents->starts, 0, (graph->count + 2) * sizeof *dependents->starts);
    dependents->nodes = NEW_RAW(arena, uint16_t, graph->edges.count);
    VEC_EACH (edge, &graph->edges)
        dependents->starts[edge->from + 2]++;
    for (unsigned node = 2; node <= graph->count; node++)
        dependents->starts[node] += dependents->starts[node - 1];
    VEC_EACH (edge, &graph->edges)
        dependents->nodes[dependents->starts[edge->from + 1]++] = edge->to;
}

static void list_schedule(Scheduler *scheduler) {
    enum { ISSUED = UINT16_MAX };
    const Graph *graph = &scheduler->graph;
    Dependents dependents;
    find_dependents(scheduler->arena, graph, &dependents);
    Candidate candidates[MAX_REGION];
    uint16_t blockers[MAX_REGION];
    unsigned count = 0, lowest = 0;
    for (unsigned node = 0; node < graph->count; node++) {
        blockers[node] = graph->starts[node + 1] - graph->starts[node];
        if (!blockers[node])
            candidates[count++] = (Candidate){node, 0};
    }
    clock_start(&scheduler->clock);
    for (unsigned position = 0; count; position++) {
        Candidate *slot = &candidates[pick(scheduler, candidates, count, lowest)], chosen = *slot;
        *slot = candidates[--count];
        clock_issue(graph, &scheduler->clock, chosen.node, chosen.ready);
        scheduler->order[position] = chosen.node;
        blockers[chosen.node] = ISSUED;
        while (lowest < graph->count && blockers[lowest] == ISSUED)
            lowest++;
        for (uint32_t i = dependents.starts[chosen.node]; i < dependents.starts[chosen.node + 1]; i++) {
            unsigned node = dependents.nodes[i];
            if (!--blockers[node])
                candidates[count++] = (Candidate){node, operands_ready(graph, &scheduler->clock, node)};
        }
    }
}

// A wait may move above the load that it was for, so a load that the compiler waited for inside the region
// is marked as such instead.
static void mark_awaited(Instruction *code, unsigned count) {
    unsigned waited_later = 0;
    for (unsigned node = count; node-- > 0;) {
        Control *control = &code[node].control;
        if (barrier_bit(control->write_barrier) & waited_later) {
            code[node].marks |= INSTRUCTION_AWAITED;
            control->write_barrier = NO_BARRIER;
        }
        waited_later |= control->wait_mask;
    }
}

static void apply_order(Scheduler *scheduler, int32_t first) {
    Instruction *code = &scheduler->kernel->code.items[first];
    mark_awaited(code, scheduler->movable);
    Instruction *old = arena_copy(scheduler->arena, code, scheduler->movable * sizeof *code);
    for (unsigned position = 0; position < scheduler->movable; position++) {
        code[position] = old[scheduler->order[position]];
        code[position].marks |= INSTRUCTION_EDITED;
    }
}

static bool schedule_region(Scheduler *scheduler, int32_t first, const Timing *timings, unsigned movable,
                            bool fenced) {
    Graph *graph = &scheduler->graph;
    graph->code = &scheduler->kernel->code.items[first];
    graph->timings = timings;
    graph->count = movable + fenced;
    scheduler->movable = movable;
    graph_build(scheduler->arena, graph);
    uint32_t least_cost = run_in_order(graph, &scheduler->clock);
    uint32_t cost = cost_of(&scheduler->clock);
    uint32_t least_gain = MAX(LEAST_GAIN_CYCLES, cost * LEAST_GAIN_PERCENT / 100);
    if (cost < least_cost + least_gain)
        return false;
    find_heights(scheduler);
    find_floors(scheduler);
    list_schedule(scheduler);
    if (cost_of(&scheduler->clock) + least_gain > cost)
        return false;
    apply_order(scheduler, first);
    return true;
}

static bool schedule_block(Scheduler *scheduler, const Block *block) {
    const Instruction *code = scheduler->kernel->code.items;
    const Timing *timings = timings_build(scheduler->arena, scheduler->kernel, block->first, block->end);
    bool reordered = false;
    for (int32_t first = block->first, end; first < block->end; first = MAX(end, first + 1)) {
        bool changed = false;
        for (end = first; end < block->end && end - first < MAX_REGION - 1 &&
                          timings[end - block->first].traits.role < ROLE_FENCE;
             end++)
            changed |= is_marked(&code[end]);
        if (changed && end - first >= LEAST_REGION)
            reordered |= schedule_region(scheduler, first, &timings[first - block->first], end - first,
                                         end < block->end);
    }
    return reordered;
}

size_t schedule_blocks(Arena *arena, Kernel *kernel, const Cfg *cfg) {
    Arena *scratch = arena_child(arena);
    bool *marked = NEW(scratch, bool, cfg->blocks.count), is_tuned = false;
    const Instruction *code = kernel->code.items;
    const int32_t *block_of = cfg->block_of;
    for (size_t index = 0, count = kernel->code.count; index < count && !is_tuned; index++) {
        // Their order was tuned with knowledge that the estimate lacks, and their waits must stay in place.
        is_tuned = !code[index].form || code[index].form->unit == UNIT_TENSOR;
        marked[block_of[index]] |= is_marked(&code[index]);
    }
    Scheduler *scheduler = NEW_RAW(scratch, Scheduler, 1);
    scheduler->arena = scratch;
    scheduler->kernel = kernel;
    scheduler->graph.arch = kernel->arch;
    size_t reordered = 0;
    for (size_t number = 0; number < cfg->blocks.count && !is_tuned; number++) {
        const Block *block = &cfg->blocks.items[number];
        if (marked[number] && block->reachable && block->end - block->first >= LEAST_REGION) {
            ArenaMark mark = arena_mark(scratch);
            reordered += schedule_block(scheduler, block);
            arena_rewind(scratch, mark);
        }
    }
    arena_free(scratch);
    return reordered;
}
