#include "rewriter/ir/evaluate.h"

bool can_evaluate(const Inst *inst) {
    return inst->op >= IR_COPY && inst->op <= IR_PREDICATE_LOGIC && inst->output_count == 1;
}

bool is_predicate_input(const Inst *inst, unsigned number) {
    if (inst->op == IR_SELECT || inst->op == IR_COMPARE)
        return number == 2;
    if (inst->op != IR_COPY && inst->op != IR_PHI)
        return inst->op == IR_PREDICATE_LOGIC;
    return inst->results[0]->file == FILE_PREDICATE || inst->results[0]->file == FILE_UNIFORM_PREDICATE;
}

static uint32_t look_up(uint8_t table, uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static uint32_t permute(uint32_t selector, uint64_t bytes) {
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++, selector >>= 4) {
        uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static bool is_less(const Inst *inst, uint32_t a, uint32_t b) {
    return inst->is_signed ? (int32_t)a < (int32_t)b : a < b;
}

static bool compare(const Inst *inst, uint32_t a, uint32_t b, bool also) {
    bool holds = inst->condition & (a == b ? IF_EQUAL : is_less(inst, a, b) ? IF_LESS : IF_GREATER);
    return inst->control == JOIN_AND  ? holds && also
           : inst->control == JOIN_OR ? holds || also
                                      : holds != also;
}

uint32_t evaluate(const Inst *inst, const uint32_t words[static MAX_INPUTS]) {
    uint32_t inputs[MAX_INPUTS] = {0};
    for (unsigned i = 0; i < inst->input_count; i++) {
        uint32_t word = apply_view(&inst->args[i], words[i]);
        inputs[i] = !inst->args[i].negated ? word : is_predicate_input(inst, i) ? !word : -word;
    }
    uint32_t a = inputs[0], b = inputs[1], c = inputs[2], d = inputs[3];
    switch (inst->op) {
    case IR_PRODUCT:
        return a * b + c + d;
    case IR_LOGIC:
        return look_up(inst->control, a, b, c);
    case IR_PREDICATE_LOGIC:
        return look_up(inst->control, a, b, c) & 1;
    case IR_PERMUTE:
        return permute(inst->control, (uint64_t)b << 32 | a);
    case IR_SELECT:
        return c ? a : b;
    case IR_MINIMUM:
        return is_less(inst, a, b) ? a : b;
    case IR_MAXIMUM:
        return is_less(inst, a, b) ? b : a;
    case IR_HIGH_PRODUCT:
        return (uint64_t)a * b >> 32;
    case IR_HIGH_SUM:
        return (uint32_t)(((uint64_t)a + b) >> 16) + c;
    case IR_MERGED_PRODUCT:
        return ((a * b + c) & 0xffff) + d;
    case IR_COMPARE:
        return compare(inst, a, b, c);
    default:
        return a + b + c + d;
    }
}
