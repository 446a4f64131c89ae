// Lifts one instruction.
#pragma once

#include "rewriter/ir/variables.h"
#include "rewriter/target/calls.h"

// The variables are the registers, numbered as Locations.
typedef struct {
    Arena *scratch;
    Function *function;
    Variables *variables;
    // Those that the code names or may be given. Code in another section may read and write them all.
    VEC(Location) named;
    Callee *callees;           // by instruction, where the function shares registers
    const bool *is_collective; // by instruction: between a WARPSYNC.COLLECTIVE and its end
} Lifter;

// Whether a transfer to another section takes the register as an operand, and whether it defines it anew.
// A known callee leaves alone all that the allocator does not choose.
bool call_reads(const Lifter *lifter, int32_t index, Location location);
bool call_writes(const Lifter *lifter, int32_t index, Location location);

Value *new_register_value(Function *function, uint32_t location);

// Appends to the block. `accesses` are the instruction's.
void lift_instruction(Lifter *lifter, BasicBlock *block, int32_t index, const Accesses *accesses);
