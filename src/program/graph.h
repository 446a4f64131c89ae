// The steps of cfg_build that need only edges.
#pragma once

#include "program/cfg.h"

// From the successors: `reachable`, predecessors, `order` and the dominator tree.
void find_dominators(Arena *arena, Cfg *cfg);

typedef struct {
    Indices successors; // as its own function sees them: a call falls through, and a return has none
    int32_t function;   // the entry block of a function that it belongs to, or -1
    int32_t callee;     // the entry block of the function that it calls, or -1
} LocalBlock;

// Returns make cycles in the whole graph that are no loops, so loops are found within each function.
void find_loops(Arena *arena, Cfg *cfg, const LocalBlock *local);
