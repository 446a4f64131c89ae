// Puts an immediate or a bank word into a machine instruction, where it had a register.
#pragma once

#include "encoder/machine.h"
#include "rewriter/ir/ir.h"

// Whether the use holds a constant, although the machine instruction reads a register for it.
static inline bool needs_legalising(const Arg *use) {
    return !is_in_register(use->value) && (use->slot.operand != NO_OPERAND || use->slot.fixed != NO_LOCATION);
}

// `machine` stands for that of the use's instruction. If no form can hold the constant, it stays as it is.
bool encode_constant(const Arch *arch, const Arg *use, const Value *constant, Machine *machine);
