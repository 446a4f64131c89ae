#include "rewriter/target/stack.h"

#include "program/transfer.h"

bool touches_local_memory(const Inst *inst) {
    return inst->op == IR_OPAQUE ? uses_local_memory(inst->machine)
                                 : is_access(inst) && inst->memory.space == SPACE_LOCAL;
}

bool hides_stack_top(const Arch *arch, const Inst *inst) {
    const Operand *source =
        inst->op == IR_OPAQUE ? find_operand_of_kind(inst->machine, OPERAND_CONSTANT) : NULL;
    return source && source->reg == RZ && !source->bank && source->value == arch->stack_constant;
}

bool is_external_call(const Inst *inst) {
    return inst->op == IR_OPAQUE && transfer_of(inst->machine) == TRANSFER_EXTERNAL_CALL;
}

bool is_atomic(const Inst *inst) {
    return inst->op == IR_OPAQUE && inst->machine->form->unit == UNIT_ATOMIC;
}

bool is_upper_product(const Value *value) {
    const Inst *def = value->def;
    if (!def || def->op != IR_PRODUCT || !def->machine || value->slot.part != 1)
        return false;
    // The upper word of an addend would be one more operand.
    const Operand *addend = &def->machine->operands[def->machine->operand_count - 1];
    return has_modifier(def->machine, MOD_WIDE) && has_modifier(def->machine, MOD_U32) &&
           !def->args[0].negated && !def->args[1].negated && addend->kind == OPERAND_REGISTER &&
           addend->reg == RZ && addend->flags == OPERAND_READ;
}
