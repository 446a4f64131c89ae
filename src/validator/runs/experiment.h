// One made-up launch, run in both versions and judged.
#pragma once

#include "validator/runs/conditions.h"
#include "validator/runs/made_up.h"
#include "validator/runs/steering.h"

// What a series of experiments on one function shares.
typedef struct {
    Arena *arena;   // for the result
    Arena *scratch; // free it between launches
    Testbed *testbed;
    Roadmap *roadmap; // NULL when no path can be forced
    Conditions *conditions;
    uint64_t allowance; // steps for one launch
    // The versions need not agree on made-up arguments. Such launches only serve to exercise edits.
    bool lenient;
    Comparison *comparison;
    uint32_t agreements, races, timeouts;
    uint32_t wasted;      // launches that A did not finish, or whose difference had an excuse
    const char *obstacle; // why the last useless launch was useless
} Experiments;

// Credits the edits that ran if the versions agree, and reports a difference that has no excuse. `plan` may
// be NULL.
void experiment_run(Experiments *series, const MadeUpLaunch *launch, const Plan *plan);

// Makes all that has run since the last experiment count for nothing.
void experiments_discard_runs(Experiments *series);

// Code that never writes to global memory, such as a fragment, has no results. Only regions can compare it.
bool experiments_have_results(const Experiments *series);

static inline bool found_difference(const Experiments *series) {
    return series->comparison->verdict == VERDICT_DIFFERENT;
}
