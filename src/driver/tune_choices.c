#include "driver/tune_choices.h"

#include "driver/profile.h"
#include "driver/settings.h"

// Smaller differences come and go with where the code and the buffers happen to lie.
#define LEAST_NOISE 0.01

// These compete for the same stack accesses, so the first to act hides what the others could do.
enum { RIVALS = 1 << PASS_LOCAL | 1 << PASS_TABLES | 1 << PASS_SHARED | 1 << PASS_ARRAYS };

bool launch_meets_hint(const Launch *launch, const uint32_t block[3]) {
    return block[1] ? !memcmp(block, launch->block, sizeof launch->block) : volume(launch->block) <= block[0];
}

// The narrowest hint that all the launches meet.
static void block_of_launches(const KernelLaunches *launches, uint32_t block[3]) {
    const uint32_t *first = launches->items[0]->block;
    uint32_t at_most[3] = {0};
    bool one_shape = true;
    VEC_EACH (launch, launches) {
        one_shape &= launch_meets_hint(*launch, first);
        at_most[0] = MAX(at_most[0], (uint32_t)volume((*launch)->block));
    }
    memcpy(block, one_shape ? first : at_most, sizeof at_most);
}

LaunchContract contract_of_launches(const KernelLaunches *launches, const LaunchContract *given,
                                    const Resources *resources) {
    LaunchContract contract = {.cooperative = given->cooperative};
    if (has_block_hint(given))
        hinted_block(given, resources, contract.block);
    else
        block_of_launches(launches, contract.block);
    bool is_met = false;
    VEC_EACH (each, launches) {
        const Launch *launch = *each;
        is_met |= launch_meets_hint(launch, contract.block);
        contract.dynamic_shared_bytes = MAX(contract.dynamic_shared_bytes, launch->shared_bytes);
        contract.has_dynamic_shared |= launch->shared_bytes || launch->has_dynamic_shared;
        contract.cooperative |= launch->cooperative;
    }
    if (!is_met)
        memset(contract.block, 0, sizeof contract.block);
    // The promise is about launches, and a program may also configure a kernel for more than it launches
    // with.
    if (given->promises_dynamic_shared && !contract.has_dynamic_shared) {
        contract.promises_dynamic_shared = true;
        contract.dynamic_shared_bytes = given->dynamic_shared_bytes;
    }
    return contract;
}

typedef struct {
    Arena *arena;
    Plans plans;
    uint32_t allowed;
    const LaunchContract *contract;
} Neighbourhood;

static void add_plan(Neighbourhood *near, uint32_t passes, uint32_t forced) {
    RewritePlan plan = {.passes = passes & near->allowed,
                        .forced = forced & passes & near->allowed,
                        .contract.has_dynamic_shared = near->contract->has_dynamic_shared,
                        .min_gain = MEASURED_MIN_GAIN};
    VEC_PUSH(near->arena, &near->plans, plan);
    plan.contract = *near->contract;
    if (plan.contract.block[0])
        VEC_PUSH(near->arena, &near->plans, plan);
}

Plans neighbouring_plans(Arena *arena, const RewritePlan *centre, uint32_t allowed,
                         const LaunchContract *contract) {
    Neighbourhood near = {arena, {0}, allowed, contract};
    uint32_t passes = centre->passes, forced = centre->forced;
    add_plan(&near, passes, forced);
    // The scalar passes gain too little to be told apart, so they are one decision.
    add_plan(&near, passes & SCALAR_PASSES ? passes & ~SCALAR_PASSES : passes | SCALAR_PASSES, forced);
    add_plan(&near, passes | SCALAR_PASSES,
             forced & SCALAR_PASSES ? forced & ~SCALAR_PASSES : forced | SCALAR_PASSES);
    for (uint32_t pass = 1; pass < ALL_PASSES; pass <<= 1) {
        if (pass & SCALAR_PASSES)
            continue;
        add_plan(&near, passes ^ pass, forced);
        add_plan(&near, passes | pass, forced ^ pass);
        if (pass & RIVALS)
            add_plan(&near, (passes & ~RIVALS) | pass, forced | pass);
    }
    add_plan(&near, passes, ALL_PASSES);
    return near.plans;
}

double total_ms(const Timing *timings, size_t launches) {
    double total = 0;
    for (size_t i = 0; i < launches; i++)
        total += timings[i].median_ms;
    return total;
}

// In milliseconds: how far apart two medians must be to count as different.
static double noise_between(Timing a, Timing b) {
    double spread = (a.spread * a.median_ms + b.spread * b.median_ms) / 2;
    return MAX(spread, LEAST_NOISE * b.median_ms);
}

bool is_clear_win(const Timing *candidate, const Timing *best, const Timing *original, size_t launches) {
    double margin = 0;
    for (size_t i = 0; i < launches; i++) {
        if (candidate[i].median_ms > original[i].median_ms + noise_between(candidate[i], original[i]))
            return false;
        margin += best[i].median_ms - candidate[i].median_ms - noise_between(candidate[i], best[i]);
    }
    return margin > 0;
}
