// The dependence graph of a run of instructions, and what an order of them costs.
#pragma once

#include "timing/timing.h"

enum { MAX_REGION = 512 };

typedef struct {
    uint16_t from, to;
    uint16_t cycles; // the least distance, or an estimate of it where a barrier decides
} Dependence;

// Node n is the instruction `first + n`. Its dependences are edges[starts[n]] up to edges[starts[n + 1]].
typedef struct {
    const Arch *arch;
    const Instruction *code; // of node 0, as are the timings
    const Timing *timings;
    unsigned count;
    uint32_t starts[MAX_REGION + 1];
    VEC(Dependence) edges;
} Graph;

// `graph` comes with its first four members set.
void graph_build(Arena *arena, Graph *graph);

// Issues instructions one after another, as one warp would.
typedef struct {
    uint32_t now; // the next free cycle
    uint32_t port_free[ISSUE_PORTS];
    uint32_t last_result; // when the last asynchronous result arrives
    uint32_t issue[MAX_REGION];
} Clock;

void clock_start(Clock *clock);

// When the node's dependences are met. They must all have issued.
uint32_t operands_ready(const Graph *graph, const Clock *clock, unsigned node);

static inline uint32_t earliest_issue(const Clock *clock, const Timing *timing, uint32_t ready) {
    uint32_t port_free = timing->traits.issue_port ? clock->port_free[timing->traits.issue_port] : 0;
    return MAX(MAX(clock->now, ready), port_free);
}

static inline void clock_issue(const Graph *graph, Clock *clock, unsigned node, uint32_t ready) {
    const Timing *timing = &graph->timings[node];
    uint32_t time = clock->issue[node] = earliest_issue(clock, timing, ready);
    clock->now = time + MAX(timing->traits.least_stall, 1);
    clock->port_free[timing->traits.issue_port] = time + timing->traits.issue_cycles;
    clock->last_result =
        MAX(clock->last_result, (time + timing->traits.typical_cycles) * !!timing->write_count);
}
