// The values that an integer can take.
#pragma once

#include "rewriter/analysis/bits.h"

// low, low + stride, ... up to high, as signed numbers; the stride is 0 for a single one. Without bounds,
// only the remainder of `low` by the stride is known.
typedef struct {
    int64_t low, high;
    uint32_t stride;
    bool bounded;
} Range;

static inline Range range_exactly(int64_t number) {
    return (Range){number, number, 0, true};
}

static inline bool is_exact_range(Range range) {
    return range.bounded && !range.stride;
}

Range range_add(Range a, Range b);
Range range_join(Range a, Range b);
Range range_without_bounds(Range range);

// Set the first two. The rest is worked out when a range is asked for.
typedef struct {
    Arena *arena;
    const Function *function;
    const BitFacts *bits;
    const Range **of_output; // by value
} Ranges;

const BitFacts *bits_for(Ranges *ranges);
// After the input's view and negation.
Range range_of_input(Ranges *ranges, const Arg *input);
// Of a sum or a product's sum, leaving out the inputs in the mask `skipped`.
Range range_of_terms(Ranges *ranges, const Inst *inst, unsigned skipped);
