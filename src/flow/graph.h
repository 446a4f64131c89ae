// The steps of cfg_build that need only edges.
#pragma once

#include "flow/cfg.h"

// Turns a 1 at the start of each block but the first, among zeros, into Cfg.block_of. Returns the count of
// blocks.
static inline size_t number_blocks(int32_t *block_of, size_t instruction_count) {
    int32_t number = 0;
    for (size_t index = 0; index < instruction_count; index++)
        block_of[index] = number += block_of[index];
    block_of[instruction_count] = -1; // the padding
    return number + 1;
}

// `last_owner` is by block, starts as zeros, and serves one list of each owner.
static inline void remove_repeats(Indices *edges, int32_t owner, int32_t *last_owner) {
    size_t kept = 0;
    VEC_EACH (edge, edges)
        if (last_owner[*edge] != owner + 1) {
            last_owner[*edge] = owner + 1;
            edges->items[kept++] = *edge;
        }
    edges->count = kept;
}

// From the successors: `reachable`, predecessors, `order` and the dominator tree.
void find_dominators(Arena *arena, Cfg *cfg);

typedef struct {
    Indices successors; // as its own function sees them: a call falls through, and a return has none
    int32_t function;   // the entry block of a function that it belongs to, or -1
    int32_t callee;     // the entry block of the function that it calls, or -1
} LocalBlock;

// Returns make cycles in the whole graph that are no loops, so loops are found within each function.
void find_loops(Arena *arena, Cfg *cfg, const LocalBlock *local);
