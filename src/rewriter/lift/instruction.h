// Lifts one instruction.
#pragma once

#include "rewriter/ir/variables.h"

// The variables are the registers, numbered as Locations.
typedef struct {
    Arena *scratch;
    Function *function;
    Variables *variables;
    // Those that the code names. Code in another section may read and write them all.
    VEC(Location) named;
    const bool *is_collective; // by instruction: between a WARPSYNC.COLLECTIVE and its end
} Lifter;

Value *new_register_value(Function *function, uint32_t location);

// Appends to the block. `accesses` are the instruction's.
void lift_instruction(Lifter *lifter, BasicBlock *block, int32_t index, const Accesses *accesses);
