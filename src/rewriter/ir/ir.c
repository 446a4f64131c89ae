#include "rewriter/ir/ir.h"

#include "program/transfer.h"
#include "rewriter/ir/evaluate.h"

#define IR_OP_NAME(name, text) text,
static const char *const op_names[] = {EACH_IR_OP(IR_OP_NAME)};

const char *op_name(Op op) {
    return op_names[op];
}

unsigned output_count_for(const Inst *inst) {
    switch (inst->op) {
    case IR_OPAQUE:
    case IR_ENTRY:
    case IR_PHI:
    case IR_STORE:
    case IR_BRANCH:
        return 0;
    case IR_COPY:
        return inst->input_count;
    case IR_UNPACK:
        return __builtin_popcount(inst->control);
    case IR_LOAD:
        return (inst->memory.bytes + 3) / 4;
    default:
        return 1;
    }
}

// A shared load stays, because `volatile` leaves no mark on it.
bool is_removable(const Inst *inst) {
    if (inst->op == IR_LOAD && inst->effects == EFFECT_READS)
        return inst->memory.is_weak && inst->memory.space != SPACE_SHARED &&
               inst->memory.space != SPACE_GENERIC;
    return !inst->effects;
}

bool has_sole_output(const Inst *inst) {
    if (!can_evaluate(inst) || inst->effects || inst->results[0]->file != FILE_GENERAL)
        return false;
    for (unsigned i = 1; i < inst->result_count; i++)
        if (inst->results[i]->uses)
            return false;
    return inst->results[0]->uses;
}

bool is_tied(const Value *value) {
    enum { MAX_USES_SEEN = 64 };
    const Inst *def = value->def;
    if (def->op == IR_PHI || (def->guard && keeps_old_value_of(def, result_number(value))))
        return true;
    unsigned seen = 0;
    EACH_USE (use, value)
        if (use->user->op == IR_PHI || use->role == ARG_OLD || ++seen > MAX_USES_SEEN)
            return true;
    return false;
}

bool can_replace_uses(const Value *value) {
    EACH_USE (use, value)
        if (use->user->effects & (EFFECT_PINNED | EFFECT_STACK))
            return false;
    return true;
}

bool is_plain_copy(const Inst *inst) {
    return inst->op == IR_COPY && inst->arg_count == 1 && inst->result_count == 1 && !inst->effects;
}

Value *copy_source(Value *value) {
    enum { MAX_COPIES = 32 };
    for (unsigned copies = 0; copies < MAX_COPIES && value->def && is_plain_copy(value->def); copies++)
        value = value->def->args[0].value;
    return value;
}

bool constant_of(Value *value, uint32_t *number) {
    value = copy_source(value);
    *number = value->constant;
    return value->is_constant;
}

// A call to another section comes back to the next instruction, so it is none.
Inst *terminator_of(const BasicBlock *block) {
    Inst *last = block->last;
    if (!last || !(last->effects & EFFECT_CONTROL))
        return NULL;
    return last->op == IR_BRANCH ||
                   (ends_block(last->machine) && transfer_of(last->machine) != TRANSFER_EXTERNAL_CALL)
               ? last
               : NULL;
}

RegFile file_of(Location location) {
    return location < LOCATION_UNIFORM             ? FILE_GENERAL
           : location < LOCATION_PREDICATE         ? FILE_UNIFORM
           : location < LOCATION_UNIFORM_PREDICATE ? FILE_PREDICATE
           : location < LOCATION_CONDITION_CODE    ? FILE_UNIFORM_PREDICATE
           : location < LOCATION_BARRIER           ? FILE_CARRY
                                                   : FILE_BARRIER;
}
