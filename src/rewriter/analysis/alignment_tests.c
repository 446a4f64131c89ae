#include "rewriter/analysis/alignment_tests.h"

#include "rewriter/analysis/pitches.h"
#include "rewriter/target/conditions.h"

// Of the instructions that decide one branch.
enum { MAX_STEPS = 32 };

typedef struct {
    const Function *function;
    const BasicBlock *block;
    int steps_left;
    bool has_found;
} Search;

static void learn_zeros(Search *search, Value *value, uint32_t zeros);

// Of one input, the bits that must be zero for those of the result to be.
static uint32_t implied_zeros(const Logic *logic, unsigned input, uint32_t zeros) {
    for (unsigned row = 0; row < 8; row++) {
        uint32_t possible = logic->table >> row & 1 ? 0 : UINT32_MAX;
        for (unsigned i = 0; i < 3; i++)
            if (logic->inputs[i].is_constant)
                possible &= row & 4 >> i ? logic->inputs[i].constant : ~logic->inputs[i].constant;
        zeros &= row & 4 >> input ? ~possible : UINT32_MAX;
    }
    return zeros;
}

static void learn_from_logic(Search *search, Logic logic, uint32_t zeros) {
    for (unsigned i = 0; i < 3; i++)
        if (logic.inputs[i].value)
            logic.inputs[i].is_constant = constant_of(logic.inputs[i].value, &logic.inputs[i].constant);
    for (unsigned i = 0; i < 3; i++)
        if (logic.inputs[i].value && !logic.inputs[i].is_constant)
            learn_zeros(search, logic.inputs[i].value, implied_zeros(&logic, i, zeros));
}

static bool is_plain(const Arg *input) {
    return is_whole(input) && !input->negated;
}

static void learn_zeros(Search *search, Value *value, uint32_t zeros) {
    if (!(zeros & 1) || search->steps_left-- <= 0)
        return;
    value = copy_source(value);
    const Inst *def = operation_of(value);
    if (def && def->op == IR_LOGIC && !def->guard && def->result_width == 32) {
        Logic logic = {.table = (uint8_t)def->control};
        for (unsigned i = 0; i < 3; i++)
            logic.inputs[i].value = is_plain(&def->args[i]) ? def->args[i].value : NULL;
        learn_from_logic(search, logic, zeros);
    } else if (def && def->op == IR_SUM && !def->guard && def->input_count == 1 && !def->args[0].from &&
               !def->args[0].shift && !def->args[0].negated) {
        learn_zeros(search, def->args[0].value,
                    zeros & (uint32_t)low_mask(MIN(def->args[0].width, def->result_width)));
    } else if (zeros != UINT32_MAX && pointer_origin(search->function, value)) {
        search->has_found = true; // with all bits, it is a test for a null pointer
    }
}

static void learn_truth(Search *search, Value *predicate, bool truth);

static void learn_from_comparison(Search *search, const Inst *compare, bool truth) {
    const Arg *also = &compare->args[2];
    bool decides_both = compare->control == (truth ? JOIN_AND : JOIN_OR);
    bool stands_alone = compare->control == JOIN_AND && also->value->is_constant &&
                        (bool)also->value->constant != also->negated;
    if (decides_both)
        learn_truth(search, also->value, truth != also->negated);
    if (!(decides_both || stands_alone) || compare->condition != (truth ? IF_EQUAL : IF_NOT_EQUAL))
        return;
    for (unsigned side = 0; side < 2; side++) {
        uint32_t constant;
        if (is_plain(&compare->args[side]) && constant_of(compare->args[1 - side].value, &constant) &&
            !constant)
            learn_zeros(search, compare->args[side].value, UINT32_MAX);
    }
}

static void learn_from_predicate_logic(Search *search, const Inst *inst, bool truth) {
    static const uint8_t columns[] = {TABLE_A, TABLE_B, TABLE_C};
    uint32_t rows = (truth ? inst->control : ~inst->control) & 0xff;
    for (unsigned i = 0; i < 3; i++)
        if (inst->args[i].value->is_constant)
            rows &= (bool)inst->args[i].value->constant != inst->args[i].negated ? columns[i] : ~columns[i];
    for (unsigned i = 0; i < 3; i++) {
        bool may_hold = rows & columns[i], may_fail = rows & ~columns[i];
        if (may_hold != may_fail)
            learn_truth(search, inst->args[i].value, may_hold != inst->args[i].negated);
    }
}

static void learn_truth(Search *search, Value *predicate, bool truth) {
    if (!predicate->def || predicate->def->guard || search->steps_left-- <= 0)
        return;
    const Inst *def = operation_of(predicate);
    Logic logic;
    const Arg *low;
    bool telling;
    if (def && def->op == IR_COMPARE)
        learn_from_comparison(search, def, truth);
    else if (def && def->op == IR_PREDICATE_LOGIC)
        learn_from_predicate_logic(search, def, truth);
    else if (tests_logic(predicate, &logic, &telling) && truth == telling)
        learn_from_logic(search, logic, UINT32_MAX);
    else if (extends_comparison(predicate, &low, &telling) && truth == telling)
        learn_truth(search, low->value, truth);
}

static void learn_from_edge(Search *search, const BasicBlock *from) {
    const Inst *end = terminator_of(from);
    if (!end || !end->guard)
        return;
    bool is_next = search->block->id == from->id + 1, is_target = end->target == search->block;
    if (is_target && !is_next && is_direct_branch(end)) {
        learn_truth(search, end->guard->value, !end->guard->negated);
        EACH_ARG (arg, end)
            if (arg->role == ARG_OPERAND && arg->value->file == FILE_PREDICATE)
                learn_truth(search, arg->value, !is_inverted(arg));
    } else if (is_next && !is_target && falls_through_by_guard_alone(end)) {
        learn_truth(search, end->guard->value, end->guard->negated);
    }
}

const bool *find_aligned_paths(Arena *arena, const Function *function) {
    bool *is_aligned = NEW(arena, bool, function->blocks.count), has_test = false;
    EACH_BLOCK (block, function) {
        Search search = {function, block, MAX_STEPS, false};
        if (block->predecessors.count == 1)
            learn_from_edge(&search, block->predecessors.items[0]);
        is_aligned[block->id] = search.has_found || (block->dominator && is_aligned[block->dominator->id]);
        has_test |= search.has_found;
    }
    return has_test ? is_aligned : NULL;
}
