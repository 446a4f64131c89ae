// Operations on concrete numbers.
#include "rewriter/target/operation.h"

static uint32_t apply_logic(uint32_t table, const uint32_t *in) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? in[0] : ~in[0]) & (row & 2 ? in[1] : ~in[1]) & (row & 1 ? in[2] : ~in[2]);
    return result;
}

static uint32_t apply_permutation(uint32_t selector, const uint32_t *in) {
    uint32_t result = 0;
    for (unsigned at = 0; at < 4; at++, selector >>= 4) {
        uint32_t byte = in[selector >> 2 & 1] >> (selector & 3) * 8 & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * at;
    }
    return result;
}

uint32_t apply_operation(const Operation *operation, const uint32_t inputs[static MAX_INPUTS]) {
    bool is_less = operation->result_signed ? (int32_t)inputs[0] < (int32_t)inputs[1] : inputs[0] < inputs[1];
    switch (operation->kind) {
    case OPERATION_LOGIC:
        return apply_logic(operation->control, inputs);
    case OPERATION_PERMUTE:
        return apply_permutation(operation->control, inputs);
    case OPERATION_MINIMUM:
    case OPERATION_MAXIMUM:
        return inputs[is_less == (operation->kind == OPERATION_MAXIMUM)];
    case OPERATION_HIGH_PRODUCT:
        return (uint32_t)((uint64_t)inputs[0] * inputs[1] >> 32);
    case OPERATION_MERGED_PRODUCT:
        return ((inputs[0] * inputs[1] + inputs[2]) & 0xffff) + inputs[3];
    case OPERATION_HIGH_SUM:
        return (uint32_t)(((uint64_t)inputs[0] + inputs[1]) >> 16) + inputs[2];
    default: {
        bool multiplies = operation->kind == OPERATION_PRODUCT;
        uint32_t sum = multiplies ? inputs[0] * inputs[1] : 0;
        for (unsigned i = multiplies ? 2 : 0; i < operation->input_count; i++)
            sum += inputs[i];
        return sum;
    }
    }
}
