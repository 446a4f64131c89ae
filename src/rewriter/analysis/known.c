#include "rewriter/analysis/known.h"

// A block has at most 1,024 threads, and a warp 32.
enum { THREAD_INDEX_BITS = 10, LANE_BITS = 5 };

static Known low_zeros(unsigned count) {
    return (Known){(uint32_t)low_mask(MIN(count, 32U)), 0};
}

static Known at_most(uint64_t largest) {
    return (Known){largest ? ~(uint32_t)low_mask(64 - (unsigned)__builtin_clzll(largest)) : UINT32_MAX, 0};
}

static unsigned trailing_zeros(Known known) {
    return known.zeros == UINT32_MAX ? 32 : (unsigned)__builtin_ctz(~known.zeros);
}

Known negate_known(Known known) {
    return known_mask(known) == UINT32_MAX ? known_constant(-known.ones) : low_zeros(trailing_zeros(known));
}

static Known add_known(Known a, Known b) {
    uint32_t largest = ~a.zeros + ~b.zeros, smallest = a.ones + b.ones;
    // A carry is known where the largest and the smallest sums agree on it.
    uint32_t carry_known = ~(largest ^ ~a.zeros ^ ~b.zeros) | (smallest ^ a.ones ^ b.ones);
    uint32_t known = known_mask(a) & known_mask(b) & carry_known;
    return (Known){~largest & known, smallest & known};
}

static Known add_terms(Known sum, const Known *terms, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        sum = add_known(sum, terms[i]);
    return sum;
}

static Known multiply_known(Known a, Known b) {
    if ((known_mask(a) & known_mask(b)) == UINT32_MAX)
        return known_constant(a.ones * b.ones);
    Known product = low_zeros(trailing_zeros(a) + trailing_zeros(b));
    product.zeros |= at_most((uint64_t)~a.zeros * ~b.zeros).zeros;
    return product;
}

static Known extreme_known(const Inst *inst, Known first, Known second) {
    uint32_t a = ~first.zeros, b = ~second.zeros;
    bool is_minimum = inst->op == IR_MINIMUM;
    if (inst->is_signed && (a | b) >> 31)
        return (Known){is_minimum || (a & b) >> 31 ? 0 : 1U << 31, 0};
    return at_most(is_minimum ? MIN(a, b) : MAX(a, b));
}

Known evaluate_known(const Inst *inst, const Known inputs[static MAX_INPUTS]) {
    switch (inst->op) {
    case IR_SUM:
        return add_terms(known_constant(0), inputs, inst->input_count);
    case IR_PRODUCT:
        return add_terms(multiply_known(inputs[0], inputs[1]), inputs + 2, inst->input_count - 2);
    case IR_MINIMUM:
    case IR_MAXIMUM:
        return extreme_known(inst, inputs[0], inputs[1]);
    case IR_LOAD:
        return inst->memory.bytes < 4 && !inst->memory.is_signed ? at_most(low_mask(8 * inst->memory.bytes))
                                                                 : (Known){0};
    case IR_SPECIAL:
        return inst->control <= SPECIAL_THREAD_Z ? at_most(low_mask(THREAD_INDEX_BITS))
               : inst->control == SPECIAL_LANE   ? at_most(low_mask(LANE_BITS))
                                                 : (Known){0};
    default:
        return (Known){0};
    }
}
