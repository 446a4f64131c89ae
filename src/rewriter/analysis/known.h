// The bits of an arithmetic result that are known from the known bits of its inputs.
#pragma once

#include "rewriter/analysis/analysis.h"

// Of an input, before it is negated unless it is constant.
static inline Known known_of_field(const Analysis *analysis, const Input *input) {
    Known known = analysis->known[is_bank_word(input->value) ? 0 : input->value];
    if (!is_whole(input))
        known = (Known){~apply_view(input, ~known.zeros), apply_view(input, known.ones)};
    uint32_t constant = -(uint32_t)input->is_constant;
    return (Known){(known.zeros & ~constant) | (~input->constant & constant),
                   (known.ones & ~constant) | (input->constant & constant)};
}

// Of a sum or a product. `is_joined`: the terms have no set bits in common, so they are only put side by
// side.
Known sum_known(const Analysis *analysis, const Operation *operation, bool *is_joined);

// Of a minimum or a maximum.
Known extreme_known(const Analysis *analysis, const Operation *operation);
