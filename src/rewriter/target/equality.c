#include "rewriter/target/equality.h"

// Where a register is not RZ or the like, the slots tell that an operand is there.
static bool same_operand(const Operand *a, const Operand *b) {
    return a->kind == b->kind && a->flags == b->flags && a->width == b->width &&
           a->ureg_width == b->ureg_width && a->bank == b->bank && a->suffixes[0] == b->suffixes[0] &&
           a->suffixes[1] == b->suffixes[1] && a->value == b->value;
}

static bool same_instruction(const Instruction *a, const Instruction *b) {
    if (a->form != b->form ||
        memcmp(a->modifiers, b->modifiers, a->modifier_count * sizeof *a->modifiers) != 0)
        return false;
    for (unsigned i = 0; i < a->operand_count; i++)
        if (!same_operand(&a->operands[i], &b->operands[i]))
            return false;
    return true;
}

static bool same_slot(Slot a, Slot b) {
    return a.operand == b.operand && a.part == b.part && (a.operand != NO_OPERAND || a.fixed == b.fixed);
}

bool same_machine_operation(const Inst *a, const Inst *b) {
    if (!a->machine || !b->machine || a->result_count != b->result_count ||
        operand_count_of(a) != operand_count_of(b) || !same_instruction(a->machine, b->machine))
        return false;
    for (unsigned i = 0; i < operand_count_of(a); i++)
        if (!same_slot(a->args[i].slot, b->args[i].slot))
            return false;
    for (unsigned i = 0; i < a->result_count; i++)
        if (!same_slot(a->results[i]->slot, b->results[i]->slot))
            return false;
    return true;
}

uint32_t hash_machine_operation(const Inst *inst) {
    const Instruction *machine = inst->machine;
    if (!machine)
        return 0;
    uint32_t hash = machine->opcode;
    for (unsigned i = 0; i < machine->operand_count; i++)
        hash = 31 * hash + machine->operands[i].value;
    return hash;
}
