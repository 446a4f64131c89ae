// Instruction selection: gives every instruction a machine instruction.
#pragma once

#include "rewriter/ir/ir.h"
#include "rewriter/target/features.h"

// Afterwards each instruction but phis, IR_ENTRY and plain copies of registers has its `machine`, and each of
// its arguments and results that is in a register has its slot. An operand that a pass has turned into a
// constant is encoded, or else loaded first. Fails with SASSFIX_UNSUPPORTED.
bool select_instructions(Function *function, Error *error);

// For the allocator's own code, which needs no further values: a plain copy to a general register or a
// predicate; a 32-bit local load or store; a sum of a register and an immediate; and an IR_SELECT of two
// immediates or an IR_COMPARE with zero, which move a predicate to a general register and back. The
// instruction gets its `machine` and its slots, and stays the same Inst with the same arguments and results.
void select_in_place(Function *function, Inst *inst);

// Whether giving the use this immediate or bank word takes no further instruction.
bool can_encode_constant(const Function *function, const Arg *use, const Value *constant);
