// Verifies the rewrites in one cubin, in rounds. Taking a rewrite back makes another cubin, so the next round
// checks again whatever that could affect. The last round's cubin is the one to keep.
#pragma once

#include "cubin/duplicates.h"
#include "driver/batch.h"

typedef VEC(size_t) FunctionIndices;

typedef struct {
    Validator *validator;
    const BatchHooks *hooks;
    const Cubin *before;
    // By function.
    const Duplicates *duplicates;
    const RewritePlan *plans;
    FunctionOutcome *outcomes;
    // Of the current round. A check runs its first function, and the verdict holds for them all.
    const Cubin *after;
    VEC(FunctionIndices) checks;
} Verification;

// A guess, in no unit, of how long a changed function takes to verify.
uint64_t verification_effort(const FunctionOutcome *outcome);

// Lists the checks that `written`, which holds the changed outcomes' code, still needs.
void verification_begin_round(Arena *arena, Verification *verification, const Cubin *written);

// Fills the outcomes of one check from `results`. Threads may run different checks at once, each with a pair
// of its own.
bool verification_run_check(Arena *results, Arena *scratch, const Verification *verification, CubinPair *pair,
                            size_t check, Error *error);
