#include "rewriter/analysis/known.h"

static Known low_zeros(unsigned count) {
    return (Known){(uint32_t)low_mask(MIN(count, 32U)), 0};
}

static unsigned trailing_zeros(Known known) {
    return known.zeros == UINT32_MAX ? 32 : (unsigned)__builtin_ctz(~known.zeros);
}

static uint32_t zeros_above(uint64_t largest) {
    return largest ? ~(uint32_t)low_mask(64 - (unsigned)__builtin_clzll(largest)) : UINT32_MAX;
}

Known known_of_input(const Analysis *analysis, const Input *input) {
    Known known = known_of_field(analysis, input);
    return (input->negated & !input->is_constant) ? low_zeros(trailing_zeros(known)) : known;
}

static Known add_known(Known a, Known b) {
    uint32_t largest = ~a.zeros + ~b.zeros, smallest = a.ones + b.ones;
    // A carry is known where the largest and the smallest sums agree on it.
    uint32_t carry_known = ~(largest ^ ~a.zeros ^ ~b.zeros) | (smallest ^ a.ones ^ b.ones);
    uint32_t known = known_mask(a) & known_mask(b) & carry_known;
    return (Known){~largest & known, smallest & known};
}

static Known multiply_known(Known a, Known b) {
    if ((known_mask(a) & known_mask(b)) == UINT32_MAX)
        return (Known){~(a.ones * b.ones), a.ones * b.ones};
    Known product = low_zeros(trailing_zeros(a) + trailing_zeros(b));
    product.zeros |= zeros_above((uint64_t)~a.zeros * ~b.zeros);
    return product;
}

Known sum_known(const Analysis *analysis, const Operation *operation, bool *is_joined) {
    const Input *inputs = operation->inputs;
    bool multiplies = operation->kind == OPERATION_PRODUCT;
    Known sum = multiplies
                    ? multiply_known(known_of_input(analysis, inputs), known_of_input(analysis, inputs + 1))
                    : low_zeros(32);
    uint32_t taken = 0;
    *is_joined = !multiplies;
    for (unsigned i = multiplies ? 2 : 0; i < operation->input_count; i++) {
        Known term = known_of_input(analysis, inputs + i);
        *is_joined &= !(~term.zeros & taken) && (!inputs[i].negated || inputs[i].is_constant);
        taken |= ~term.zeros;
        sum = add_known(sum, term);
    }
    return sum;
}

Known extreme_known(const Analysis *analysis, const Operation *operation) {
    uint32_t a = ~known_of_input(analysis, operation->inputs).zeros,
             b = ~known_of_input(analysis, operation->inputs + 1).zeros;
    bool is_minimum = operation->kind == OPERATION_MINIMUM;
    if (operation->result_signed && (a | b) >> 31)
        return (Known){is_minimum || (a & b) >> 31 ? 0 : 1U << 31, 0};
    return (Known){zeros_above(is_minimum ? MIN(a, b) : MAX(a, b)), 0};
}
