// The parts of the pass `packed`, and what they share.
#pragma once

#include "rewriter/analysis/bits.h"
#include "rewriter/passes/pass.h"

bool pack_lanes(Function *function, const Target *target, Remarks *remarks);
bool shorten_lookups(Arena *scratch, Function *function, const Target *target, Remarks *remarks);
bool speed_up_conversions(Arena *scratch, Function *function, const Target *target, Remarks *remarks);

// A change in prospect: some instructions give way to new code.
typedef struct {
    Insts replaced;
    Values inputs;  // what the new code reads
    double new_run; // how many instructions it runs
} Replacement;

// By instruction: whether it would still be needed. `saved` is how many fewer instructions would run.
bool *foresee_replacement(Arena *arena, const Function *function, const Replacement *replacement,
                          double *saved);

// The value in a general register that the bit is copied from, or NULL.
Value *origin_word(const BitFacts *facts, Bit bit);
