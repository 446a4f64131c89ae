// What tuning tries, and what counts as a win. Nothing here needs a GPU.
#pragma once

#include "rewriter/plan.h"
#include "validator/comparison.h"
#include "validator/launch.h"

typedef VEC(const Launch *) KernelLaunches;
typedef VEC(RewritePlan) Plans;

// The narrowest contract that all the launches keep.
LaunchContract contract_of_launches(const KernelLaunches *launches);

bool contract_allows(const LaunchContract *contract, const Launch *launch);

// `centre`, then the plans that are one decision away from it and use only the `allowed` passes. Each comes
// first without a contract and then with `contract`, so that of equal results the one that asks less is
// first.
Plans neighbouring_plans(Arena *arena, const RewritePlan *centre, uint32_t allowed,
                         const LaunchContract *contract);

double total_ms(const Timing *timings, size_t launches);

// Each argument has one timing for each launch. A win beats `best` in total by more than the noise, and is
// slower than the original on no launch.
bool is_clear_win(const Timing *candidate, const Timing *best, const Timing *original, size_t launches);
