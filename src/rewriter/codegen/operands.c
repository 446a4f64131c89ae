#include "rewriter/codegen/operands.h"

unsigned group_of(const Instruction *machine, unsigned operand) {
    return is_tied_to_result(machine, operand) ? 0 : operand;
}

// `own_group` serves where no operand of the instruction holds the register's number.
static void add_reference(Arena *arena, References *list, const Inst *inst, Reference reference, Slot slot,
                          unsigned own_group) {
    if (!is_allocated(reference.value) || is_undefined(reference.value))
        return;
    slot = inst->machine || inst->op == IR_ENTRY ? slot : NO_SLOT;
    reference.group =
        slot.operand < MAX_OPERANDS ? group_of(inst->machine, slot.operand) : MAX_OPERANDS + own_group;
    reference.part = slot.part;
    reference.fixed = slot.fixed;
    VEC_PUSH(arena, list, reference);
    for (Reference *at = &list->items[list->count - 1]; at > list->items && at[-1].group > at->group; at--) {
        at[0] = at[-1];
        at[-1] = reference;
    }
}

static Slot result_slot(const Inst *inst, unsigned number) {
    Slot slot = inst->results[number]->slot;
    if (inst->effects & EFFECT_STACK && inst->result_count == 1)
        slot.fixed = STACK_POINTER;
    return slot;
}

void list_references(Arena *arena, Inst *inst, References *list) {
    list->count = 0;
    for (unsigned i = 0; i < inst->result_count; i++) {
        add_reference(arena, list, inst, (Reference){inst->results[i], .result = i}, result_slot(inst, i), i);
        if (inst->olds)
            add_reference(arena, list, inst, (Reference){inst->olds[i].value, .arg = &inst->olds[i]},
                          result_slot(inst, i), i);
    }
    EACH_ARG (arg, inst)
        if (arg->role != ARG_OLD)
            add_reference(arena, list, inst, (Reference){arg->value, .arg = arg}, arg->slot,
                          inst->result_count + (unsigned)(arg - inst->args));
}

const Reference *end_of_group(const References *list, const Reference *first) {
    const Reference *end = first;
    while (end < list->items + list->count && end->group == first->group)
        end++;
    return end;
}

// Textures, tensor operations and atomics work in several steps. A source may share a register with a result
// only where the compiler let it.
bool is_read_late(const Inst *inst, const Arg *arg) {
    const Instruction *machine = inst->machine;
    if (inst->op != IR_OPAQUE || arg->role != ARG_OPERAND || arg->slot.operand >= MAX_OPERANDS)
        return false;
    Unit unit = machine->form->unit;
    if (unit != UNIT_TEXTURE && unit != UNIT_TENSOR && unit != UNIT_ATOMIC)
        return false;
    unsigned source = machine->operands[arg->slot.operand].reg + arg->slot.part;
    EACH_RESULT (result, inst)
        if (result->file == arg->value->file && result->slot.operand < MAX_OPERANDS &&
            machine->operands[result->slot.operand].reg + result->slot.part == source)
            return false;
    return true;
}
