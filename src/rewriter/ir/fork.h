// Gives a run of instructions a second version, and a branch that chooses between the two.
#pragma once

#include "rewriter/ir/builder.h"

// In code order, after the block that was split.
typedef struct {
    BasicBlock *version; // it has only its branch to `join`, for the caller to fill
    BasicBlock *original, *join;
} Fork;

// The instructions from `first` to `last` move to a block of their own, which runs unless `condition` holds.
// That must be the same in all active lanes, as nothing makes them converge again. Call update_graph after
// the last fork.
Fork fork_block(Function *function, Inst *first, Inst *last, Value *condition);

// Code after the fork that reads `original`, a result in that block, now reads `version` if the other ran.
void join_values(Function *function, const Fork *fork, Value *original, Value *version);
