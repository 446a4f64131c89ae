// The allocation checker: does every read see the value that it is meant to, on every path? It knows nothing
// of how places were chosen. It runs the code on the names of values, and keeps what all paths agree on.
#pragma once

#include "base/vec.h"

enum { ANY_VALUE = 0 };

// A value in a place: a register, or a word of the stack.
typedef struct {
    uint32_t place, value;
} Holding;

typedef struct {
    bool is_move; // it writes whatever its one read finds
    const Holding *reads, *writes;
    uint32_t read_count, write_count;
    uint32_t offset; // for the message
} AllocatedStep;

typedef struct {
    uint32_t target;
    AllocatedStep phis;
} AllocatedEdge;

typedef struct {
    VEC(AllocatedStep) steps;
    VEC(AllocatedEdge) edges;
} AllocatedBlock;

// The first block is the entry; reverse post-order is quickest. Fails with SASSFIX_UNSUPPORTED.
bool check_allocation(Arena *arena, const AllocatedBlock *blocks, size_t block_count, uint32_t place_count,
                      Error *error);
