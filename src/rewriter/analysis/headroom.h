// Decides whether a value may live longer, for passes that reuse one in place of computing it again.
#pragma once

#include "rewriter/analysis/liveness.h"
#include "rewriter/target/target.h"

// Set the first three members. The others are found when they are first needed.
typedef struct {
    Arena *arena;
    const Function *function;
    const Target *target;
    uint32_t inst_count; // the tables know of no later instruction
    uint32_t *places;    // by instruction: they rise through each block
    Pressure *pressures; // by instruction
    uint32_t limit;      // of general values
} Headroom;

// Whether the general value, which dominates the instruction, is live there anyway, or was last used shortly
// before and a register is free in between. That register then counts as taken.
bool extend_life(Headroom *headroom, const Value *value, const Inst *inst);
