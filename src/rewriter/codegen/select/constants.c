#include "rewriter/codegen/select/constants.h"

#include "encoder/encode.h"

// Half-precision instructions read a constant otherwise than a register, and for the units that are not
// listed nobody has checked.
static bool has_equivalent_forms(const Instruction *instruction) {
    Unit unit = instruction->form->unit;
    return unit == UNIT_ALU || unit == UNIT_FMA || unit == UNIT_UNIFORM;
}

static bool put_in_word(const Arch *arch, const Instruction *instruction, const Value *constant,
                        Operand *operand) {
    if (constant->file == FILE_IMMEDIATE && !constant->constant) {
        operand->reg = operand->kind == OPERAND_UNIFORM ? URZ : RZ;
        return true;
    }
    Operand replacement = constant->file == FILE_IMMEDIATE
                              ? integer_operand(constant->constant)
                              : bank_operand(constant->bank, constant->bank_offset);
    replacement.flags = operand->flags;
    memcpy(replacement.suffixes, operand->suffixes, sizeof operand->suffixes);
    *operand = replacement;
    // Before sm_70 short immediates are extended in ways that differ between instructions.
    bool is_unambiguous = arch->family == FAMILY_VOLTA || constant->constant >> 19 == 0;
    return has_equivalent_forms(instruction) &&
           (constant->file == FILE_IMMEDIATE ? is_unambiguous : takes_bank_operands(arch));
}

// Small addresses only, which mean the same whether the field is read as signed or not.
static bool put_in_address(const Arg *use, const Value *constant, Operand *operand) {
    if (!is_access(use->user) || use->user->memory.space < SPACE_SHARED || use->slot.fixed != NO_LOCATION ||
        constant->file != FILE_IMMEDIATE || base_shift(operand) || operand->ureg != URZ)
        return false;
    operand->reg = RZ;
    operand->value += constant->constant;
    return operand->value <= INT16_MAX;
}

static bool put_in_operand(const Arch *arch, const Arg *use, const Value *constant, Machine *machine) {
    Operand *operand = &machine->parts.operands[use->slot.operand];
    if (operand->width != 1 || operand->flags & OPERAND_WRITTEN)
        return false;
    switch (operand->kind) {
    case OPERAND_PREDICATE:
    case OPERAND_UNIFORM_PREDICATE:
        operand->reg = PT;
        operand->flags ^= constant->constant ? 0 : OPERAND_INVERTED;
        return true;
    case OPERAND_REGISTER:
    case OPERAND_UNIFORM:
        return put_in_word(arch, &machine->instruction, constant, operand);
    case OPERAND_CONSTANT:
    case OPERAND_MEMORY:
        return put_in_address(use, constant, operand);
    default:
        return false;
    }
}

// The slots of the other arguments and of the results must stay right.
static bool differ_only_in(const Instruction *a, const Instruction *b, unsigned operand) {
    bool same = a->operand_count == b->operand_count;
    for (unsigned i = 0; same && i < a->operand_count; i++) {
        const Operand *x = &a->operands[i], *y = &b->operands[i];
        same = i == operand || (x->kind == y->kind && x->flags == y->flags && x->reg == y->reg &&
                                x->width == y->width && x->value == y->value);
    }
    return same;
}

bool encode_constant(const Arch *arch, const Arg *use, const Value *constant, Machine *machine) {
    if (use->role > ARG_OPERAND || use->slot.operand >= MAX_OPERANDS ||
        use->user->effects & (EFFECT_PINNED | EFFECT_CONTROL))
        return false;
    Machine changed;
    copy_machine(&machine->instruction, &changed);
    if (!put_in_operand(arch, use, constant, &changed) ||
        !reselect_form(arch, &changed.parts, &changed.instruction) ||
        !differ_only_in(&machine->instruction, &changed.instruction, use->slot.operand))
        return false;
    copy_machine(&changed.instruction, machine);
    return true;
}
