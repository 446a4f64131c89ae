// Known bits: those of a value that are 0, or 1, whenever it is computed. bits.h finds them for a function.
#pragma once

#include "rewriter/ir/evaluate.h"

typedef struct {
    uint32_t zeros, ones;
} Known;

static inline uint32_t known_mask(Known known) {
    return known.zeros | known.ones;
}

static inline Known known_constant(uint32_t constant) {
    return (Known){~constant, constant};
}

// What holds of a value that may be either.
static inline Known common_known(Known a, Known b) {
    return (Known){a.zeros & b.zeros, a.ones & b.ones};
}

// Of the field that the input takes of such a word, extended and shifted, but not negated.
static inline Known known_through_view(const Arg *input, Known word) {
    return (Known){~apply_view(input, ~word.zeros), apply_view(input, word.ones)};
}

Known negate_known(Known known);

// Of the output of arithmetic, a load or a special register, given those of the inputs after their views and
// negations. Operations that only move bits are left to provenance.
Known evaluate_known(const Inst *inst, const Known inputs[static MAX_INPUTS]);
