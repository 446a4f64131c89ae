// Live intervals. Each instruction has two points in code order: it reads at the first and writes at the
// second.
#pragma once

#include "rewriter/ir/ir.h"

// The points [from, to).
typedef struct {
    uint32_t from, to;
    uint32_t contents; // the id of the value, or of the one that it is a copy of
    int32_t lane;      // in a bundle, which of its registers
} LiveRange;

typedef VEC(LiveRange) LiveRanges;

typedef struct {
    uint32_t point_count;
    LiveRanges *ranges;                // by value, in order; empty for those that are not allocated
    uint32_t *block_start, *block_end; // by block
} Intervals;

Intervals find_intervals(Arena *arena, const Function *function);

// By value: the id of the value that it is a plain copy of, or its own.
uint32_t *find_contents(Arena *arena, const Function *function);
