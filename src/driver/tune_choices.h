// What tuning tries, and what counts as a win. Nothing here needs a GPU.
#pragma once

#include "rewriter/plan/plan.h"
#include "validator/launch/comparison.h"
#include "validator/launch/launch.h"

typedef VEC(const Launch *) KernelLaunches;
typedef VEC(RewritePlan) Plans;

// What is known of a kernel's launches: what they show, with the user's `given` hint and promise. The hint is
// dropped if no launch meets it, as its version would then be neither timed nor confirmed.
LaunchContract contract_of_launches(const KernelLaunches *launches, const LaunchContract *given,
                                    const Resources *resources);

bool launch_meets_hint(const Launch *launch, const uint32_t block[3]);

// `centre`, then the plans that are one decision away from it and use only the `allowed` passes. Each comes
// first without a block hint and then with `contract`, so that of equal results the simpler plan is first.
Plans neighbouring_plans(Arena *arena, const RewritePlan *centre, uint32_t allowed,
                         const LaunchContract *contract);

double total_ms(const Timing *timings, size_t launches);

// Each argument has one timing for each launch. A win beats `best` in total by more than the noise, and is
// slower than the original on no launch.
bool is_clear_win(const Timing *candidate, const Timing *best, const Timing *original, size_t launches);
