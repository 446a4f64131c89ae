// What operations give for constant inputs.
#pragma once

#include "rewriter/ir/ir.h"

enum { MAX_INPUTS = 4 }; // of an arithmetic operation

// The field of `word` that the input takes, extended and shifted, but not negated.
static inline uint32_t apply_view(const Arg *input, uint32_t word) {
    uint32_t bits = word >> input->from & (uint32_t)low_mask(input->width);
    return (input->is_signed ? (uint32_t)sign_extend(bits, input->width) : bits) << input->shift;
}

// Whether the operation has one output that `evaluate` can work out.
bool can_evaluate(const Inst *inst);

// `words` are the values of the inputs, before their views and negations. Predicates are 0 or 1.
uint32_t evaluate(const Inst *inst, const uint32_t words[static MAX_INPUTS]);

// Whether that input is a predicate, even if its value is an immediate.
bool is_predicate_input(const Inst *inst, unsigned number);
