// What a pass may know of the machine, and of what the user allows.
#pragma once

#include "rewriter/plan/plan.h"
#include "rewriter/target/features.h"

typedef struct {
    const Arch *arch; // for the functions of target/; a pass asks `features`, and never for a family
    Features features;
    const RewritePlan *plan;
    uint32_t threads;          // in a block, by the hint; 0 without one
    uint32_t register_ceiling; // Function.register_budget rises past it only by a trade
    uint32_t trading_ceiling;  // the same for a pass that has weighed the resident warps that it gives up
    // Registers that passes must leave unused, because the allocator could not make do without them before.
    uint32_t register_margin;
    bool keeps_occupancy;      // at every block size, as its blocks may wait for each other
    bool may_assume_alignment; // false for the version that serves misaligned pointers
} Target;

static inline bool is_forced(const Target *target, Pass pass) {
    return target->plan->forced >> pass & 1;
}

// The share of the kernel's time that one change must promise: the pass's `usual` one, or with no least gain
// in the plan, none.
static inline double least_gain(const Target *target, double usual) {
    return target->plan->min_gain > 0 ? usual : 0;
}
