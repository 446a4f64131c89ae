// Follows every path from an instruction, for as long as later ones may have to keep a distance from it.
#pragma once

#include "timing/timing.h"

// One instruction on such a path.
typedef struct {
    int32_t earlier, later;
    unsigned elapsed; // the cycles between the two
    bool exclusive;   // their guards are opposite, and the predicate has not changed in between
} Step;

typedef struct {
    const Kernel *kernel;
    const Cfg *cfg;
    const Timing *timings;
    void (*visit)(void *context, const Step *step);
    void *context;
    bool counts_delays; // also the time that the compiler counts on, but that no stall guarantees
    struct Arrival *arrivals;
    uint32_t walks;
} PathWalk;

void path_walk_begin(Arena *arena, PathWalk *walk);
void walk_paths(PathWalk *walk, int32_t earlier);
