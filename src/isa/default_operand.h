// The value that an optional or hidden operand has when the text leaves it out.
#pragma once

#include "isa/form.h"

static inline bool may_be_left_out(const OperandForm *form) {
    return form->style & (STYLE_OPTIONAL | STYLE_HIDDEN) || form->shown;
}

// `next_offset` is that of the following word, from which a relative target is measured.
static inline Operand default_operand(const OperandForm *form, uint32_t next_offset) {
    Operand operand = {.kind = form->kind, .flags = form->access, .ureg = URZ, .descriptor = URZ};
    switch (form->kind) {
    case OPERAND_PREDICATE:
    case OPERAND_UNIFORM_PREDICATE:
        operand.reg = form->default_value & 7;
        operand.flags |= form->default_value & 8 ? OPERAND_INVERTED : 0;
        break;
    case OPERAND_REGISTER:
    case OPERAND_UNIFORM:
    case OPERAND_BARRIER:
        operand.reg = (uint8_t)form->default_value;
        break;
    case OPERAND_NAME:
        operand.value = form->main.entries[form->default_value] & ~(unsigned)CHOICE_SILENT;
        break;
    case OPERAND_CONSTANT:
    case OPERAND_MEMORY:
        operand.reg = RZ;
        break;
    default:
        operand.value =
            (form->default_value << form->shift) + (form->style & STYLE_RELATIVE ? next_offset : 0);
    }
    return operand;
}
