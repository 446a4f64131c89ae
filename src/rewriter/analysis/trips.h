// Loops that go round a constant number of times, found by running their counters.
#pragma once

#include "rewriter/analysis/pointers.h"

typedef struct {
    const BasicBlock *header, *latch; // the latch ends in the loop's only branch back
    uint32_t trips;                   // that branch is taken in all but the last; other exits may come first
    Values counters;                  // the header's phis that are known in every trip
} CountedLoop;

// False unless the block heads such a loop of at most `most_trips`. A counter may be a stack address, so none
// of those may escape.
bool find_counted_loop(Arena *arena, const Pointers *pointers, const BasicBlock *header, uint32_t most_trips,
                       CountedLoop *loop);

// Whether a few steps of arithmetic lead from one of the loop's counters to the value.
bool follows_counter(const CountedLoop *loop, const Value *value);
