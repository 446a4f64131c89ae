#include "rewriter/target/sensitivity.h"

// The bits of an input's value that the bits `wanted` of the input come from.
static uint32_t through_view(const Input *input, uint32_t wanted) {
    uint32_t field = wanted >> input->shift, inside = (uint32_t)low_mask(input->width);
    if (input->is_signed && field & ~inside)
        field |= 1U << (input->width - 1);
    return (field & inside) << input->from;
}

// Carries move only upwards.
static uint32_t and_below(uint32_t bits) {
    return bits ? UINT32_MAX >> __builtin_clz(bits) : 0;
}

// The positions where input `number` can change the result, given the other inputs that are constant.
static uint32_t logic_sensitivity(const Operation *operation, unsigned number) {
    uint32_t sensitive = 0;
    for (unsigned row = 0; row < 8; row++) {
        if (!((operation->control >> row ^ operation->control >> (row ^ 4 >> number)) & 1))
            continue;
        uint32_t possible = UINT32_MAX;
        for (unsigned i = 0; i < 3; i++)
            if (i != number && operation->inputs[i].is_constant)
                possible &= row & 4 >> i ? operation->inputs[i].constant : ~operation->inputs[i].constant;
        sensitive |= possible;
    }
    return sensitive;
}

static uint32_t permute_demand(uint32_t selector, unsigned number, uint32_t wanted) {
    uint32_t demanded = 0;
    for (unsigned byte = 0; byte < 4; byte++, selector >>= 4, wanted >>= 8)
        if ((selector >> 2 & 1) == number && wanted & 0xff)
            demanded |= (selector & 8 ? 0x80 : wanted & 0xff) << (selector & 3) * 8;
    return demanded;
}

static uint32_t input_demand(const Operation *operation, unsigned number, uint32_t wanted) {
    switch (operation->kind) {
    case OPERATION_SUM:
        return operation->input_count == 1 && !operation->inputs[0].negated ? wanted : and_below(wanted);
    case OPERATION_PRODUCT:
        return and_below(wanted);
    case OPERATION_LOGIC:
        return wanted & logic_sensitivity(operation, number);
    case OPERATION_PERMUTE:
        return permute_demand(operation->control, number, wanted);
    case OPERATION_SELECT:
        return wanted;
    default:
        return UINT32_MAX;
    }
}

// Constants are demanded whole, because the rest of the description leans on them.
uint32_t operand_sensitivity(const Operation *operation, unsigned operand, ValueId value, uint32_t wanted) {
    uint32_t demanded = 0;
    bool described = false;
    for (unsigned i = 0; i < operation->input_count; i++) {
        const Input *input = &operation->inputs[i];
        if (input->operand != operand || input->value != value)
            continue;
        if (input->is_constant)
            return UINT32_MAX;
        described = true;
        demanded |= through_view(input, input_demand(operation, i, wanted));
    }
    return described ? demanded : UINT32_MAX;
}
