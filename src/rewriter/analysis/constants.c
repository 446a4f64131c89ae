#include "rewriter/analysis/constants.h"

#include "rewriter/ir/evaluate.h"

Constant constant_value(const Constants *constants, const Value *value) {
    if (value->id >= constants->count && value->def && is_plain_copy(value->def))
        value = value->def->args[0].value;
    if (value->is_constant)
        return (Constant){true, value->constant};
    return value->id < constants->count ? constants->by_value[value->id] : (Constant){0};
}

Constant constant_predicate(const Constants *constants, const Arg *use) {
    Constant constant = constant_value(constants, use->value);
    return (Constant){constant.is_known, constant.number != use->negated};
}

static Constant common_constant(Constant a, Constant b) {
    return (Constant){a.is_known && b.is_known && a.number == b.number, a.number};
}

// Tries both values of each input in the mask `unknown`, which must be predicates.
static Constant evaluate_all_cases(const Inst *inst, uint32_t words[static MAX_INPUTS], unsigned unknown) {
    if (!unknown)
        return (Constant){true, evaluate(inst, words)};
    unsigned number = (unsigned)__builtin_ctz(unknown);
    words[number] = 0;
    Constant if_false = evaluate_all_cases(inst, words, unknown & (unknown - 1));
    words[number] = 1;
    return common_constant(if_false, evaluate_all_cases(inst, words, unknown & (unknown - 1)));
}

Constant constant_output(const Constants *constants, const Inst *inst) {
    if (!can_evaluate(inst) || inst->result_width < 32)
        return (Constant){0};
    uint32_t words[MAX_INPUTS] = {0};
    unsigned unknown = 0;
    for (unsigned i = 0; i < inst->input_count; i++) {
        Constant input = constant_value(constants, inst->args[i].value);
        if (!input.is_known && !is_predicate_input(inst, i))
            return (Constant){0};
        words[i] = input.number;
        unknown |= (unsigned)!input.is_known << i;
    }
    return evaluate_all_cases(inst, words, unknown);
}

static Constant constant_phi(const Constants *constants, const Inst *phi) {
    Constant common = constant_value(constants, phi->args[0].value);
    EACH_ARG (arg, phi)
        common = common_constant(common, constant_value(constants, arg->value));
    return common;
}

static Constant constant_result(const Constants *constants, const Inst *inst) {
    if (inst->op == IR_PHI)
        return constant_phi(constants, inst);
    Constant output = constant_output(constants, inst);
    if (!inst->guard || is_undefined(inst->olds[0].value))
        return output;
    Constant guard = constant_predicate(constants, inst->guard);
    Constant old = constant_value(constants, inst->olds[0].value);
    return !guard.is_known ? common_constant(output, old) : guard.number ? output : old;
}

Constants find_constants(Arena *arena, const Function *function) {
    Constants constants = {NEW(arena, Constant, function->value_count), function->value_count};
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (inst->op == IR_PHI || can_evaluate(inst))
                constants.by_value[inst->results[0]->id] = constant_result(&constants, inst);
    return constants;
}
