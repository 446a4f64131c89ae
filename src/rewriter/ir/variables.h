// SSA construction, after Cytron and others: turns variables, such as registers or words of the stack, into
// values and phis. It takes two walks over the code.
//
//     Variables *variables = variables_begin(scratch, function, count, NULL);
//     ... note_read and note_write for every access, in the order of each block
//     place_phis(variables);
//     EACH_BLOCK_OF (block, function->tree_order) {
//         enter_block(variables, block);
//         ... read_variable and write_variable
//         leave_block(variables, block);
//     }
//
// Its memory is in proportion to variables times blocks.
#pragma once

#include "rewriter/ir/ir.h"

typedef struct Variables Variables;

// `make` gives a new value for a variable: a phi's result, or what is read before any write. With NULL, all
// variables are general registers.
Variables *variables_begin(Arena *scratch, Function *function, uint32_t count,
                           Value *(*make)(Function *function, uint32_t variable));

// A write that may not happen, or that changes part of the variable, reads it first.
void note_read(Variables *variables, const BasicBlock *block, uint32_t variable);
void note_write(Variables *variables, const BasicBlock *block, uint32_t variable);

// Only where the variable is live.
void place_phis(Variables *variables);

void enter_block(Variables *variables, const BasicBlock *block);
Value *read_variable(Variables *variables, uint32_t variable);
void write_variable(Variables *variables, uint32_t variable, Value *value);
void leave_block(Variables *variables, const BasicBlock *block);
