// Constant folding, algebraic identities, and constants as operands. Floating point has no meaning in the IR,
// so it is never folded.
#include "rewriter/passes/fold.h"

#include "rewriter/analysis/constants.h"
#include "rewriter/codegen/select.h"
#include "rewriter/ir/evaluate.h"
#include "rewriter/lift/lift.h"

static bool fold_guard(Function *function, const Constants *constants, Inst *inst) {
    Constant guard = constant_predicate(constants, inst->guard);
    if (!guard.is_known || inst->effects & ~(EFFECT_READS | EFFECT_WRITES))
        return false;
    EACH_RESULT (result, inst)
        if (!is_freely_usable(result) || !can_replace_uses(result))
            return false;
    if (guard.number) {
        remove_guard(function, inst);
        return true;
    }
    for (unsigned i = 0; i < inst->result_count; i++)
        replace_uses(inst->results[i], inst->olds[i].value);
    remove_inst(inst);
    return true;
}

static bool is_zero(const Constants *constants, const Arg *input) {
    Constant constant = constant_value(constants, input->value);
    return constant.is_known && !apply_view(input, constant.number);
}

// With one input that is not constant, a sum or a product is linear in it, and logic is bitwise. So two
// trials tell whether the output is that input.
static Value *unchanged_input(const Constants *constants, const Inst *inst) {
    bool drops_factors =
        inst->op == IR_PRODUCT && (is_zero(constants, &inst->args[0]) || is_zero(constants, &inst->args[1]));
    uint32_t words[MAX_INPUTS] = {0};
    const Arg *variable = NULL;
    for (unsigned i = 0; i < inst->input_count; i++) {
        Constant input = constant_value(constants, inst->args[i].value);
        words[i] = input.number;
        if (input.is_known || (drops_factors && i < 2))
            continue;
        if (variable || !is_whole(&inst->args[i]))
            return NULL;
        variable = &inst->args[i];
    }
    if (!variable)
        return NULL;
    words[variable - inst->args] = 0;
    if (evaluate(inst, words))
        return NULL;
    words[variable - inst->args] = UINT32_MAX;
    return evaluate(inst, words) == UINT32_MAX ? variable->value : NULL;
}

static Value *chosen_input(const Constants *constants, const Inst *inst) {
    const Arg *a = &inst->args[0], *b = &inst->args[1];
    if (!is_whole(a) || !is_whole(b) || a->negated || b->negated)
        return NULL;
    Constant predicate =
        inst->op == IR_SELECT ? constant_predicate(constants, &inst->args[2]) : (Constant){0};
    if (predicate.is_known)
        return predicate.number ? a->value : b->value;
    return a->value == b->value ? a->value : NULL;
}

// The constant or the input that the output is, or NULL.
static Value *simplified(Function *function, const Constants *constants, const Inst *inst) {
    Constant output = constant_output(constants, inst);
    if (output.is_known)
        return immediate(function, output.number);
    switch (inst->op) {
    case IR_SUM:
    case IR_PRODUCT:
    case IR_LOGIC:
        return unchanged_input(constants, inst);
    case IR_SELECT:
    case IR_MINIMUM:
    case IR_MAXIMUM:
        return chosen_input(constants, inst);
    default:
        return NULL;
    }
}

// A constant predicate is left for its users to fold, and goes with the last of them.
static bool fold_operation(Function *function, const Constants *constants, Inst *inst) {
    if (inst->op == IR_COPY || inst->result_width < 32 || !has_sole_output(inst))
        return false;
    Value *value = simplified(function, constants, inst);
    if (!value || !can_replace_uses(inst->results[0]))
        return false;
    Builder builder = builder_in_place_of(function, inst);
    replace_inst(function, inst, (Value *[]){build_copy(&builder, value)});
    return true;
}

static bool reads_constant(const Inst *inst) {
    for (uint32_t i = 0; i < operand_count_of(inst); i++) {
        const Value *value = inst->args[i].value;
        if (value->is_constant ||
            (value->def && is_plain_copy(value->def) && value->def->args[0].value->is_constant))
            return true;
    }
    return false;
}

static bool fold_inst(Function *function, const Constants *constants, Inst *inst) {
    if (inst->guard && fold_guard(function, constants, inst))
        return true;
    if ((inst->op == IR_OPAQUE || inst->op == IR_PRODUCT) && reads_constant(inst) &&
        describe_again(function, inst))
        inst = inst->results[0]->def;
    return fold_operation(function, constants, inst);
}

static bool is_read_twice(const Arg *use) {
    EACH_ARG (other, use->user)
        if (other != use && other->value == use->value)
            return true;
    return false;
}

// An instruction has room for one immediate, but for any number of zeros.
bool can_forward_constant(Function *function, const Value *value, uint32_t number) {
    if (!can_replace_uses(value))
        return false;
    EACH_USE (use, value)
        if (use->user->op == IR_PHI || use->role > ARG_OPERAND || use->user->effects & EFFECT_CONVERGENT ||
            (number && is_read_twice(use)) ||
            !can_encode_constant(function, use, immediate(function, number)))
            return false;
    return true;
}

static bool forward_move(Function *function, Inst *inst) {
    if (inst->op != IR_COPY || !inst->args[0].value->is_constant || !has_sole_output(inst) ||
        keeps_old_value_of(inst, 0))
        return false;
    uint32_t number = inst->args[0].value->constant;
    if (!can_forward_constant(function, inst->results[0], number))
        return false;
    replace_uses(inst->results[0], immediate(function, number));
    remove_inst(inst);
    return true;
}

Changes fold_constants(Function *function) {
    Arena *scratch = arena_child(function->arena);
    Constants constants = find_constants(scratch, function);
    Changes changes = {0};
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (fold_inst(function, &constants, inst))
                count_change(&changes, inst);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (forward_move(function, inst))
                count_change(&changes, inst);
    arena_free(scratch);
    return changes;
}

bool pass_fold(Function *function, const Target *target, Remarks *remarks) {
    (void)target;
    return remark_on_changes(remarks, PASS_FOLD, fold_constants(function), "folded",
                             "instructions compute what is known before the kernel runs",
                             "make the values compile-time constants");
}
