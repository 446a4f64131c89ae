#include "driver/verification.h"

#include "driver/calls.h"
#include "driver/outcome.h"
#include "validator/launch/identical.h"

// In instructions. Any kernel takes a few launches, and the step budget cuts those of a long one short.
enum { LEAST_EFFORT = 100, LONG_KERNEL = 4000 };

uint64_t verification_effort(const FunctionOutcome *outcome) {
    return LEAST_EFFORT + MIN(outcome->before.instructions, LONG_KERNEL);
}

// A verdict lapses when the function has changed since, or any other that a kernel runs together with it.
static void forget_outdated_verdicts(Arena *arena, const Verification *verification, const Cubin *written) {
    size_t count = written->functions.count;
    bool *outdated = NEW(arena, bool, count);
    for (size_t i = 0; i < count; i++)
        outdated[i] =
            !identical_functions(&verification->after->functions.items[i], &written->functions.items[i]);
    mark_callers(written, outdated);
    mark_callees(written, outdated);
    for (size_t i = 0; i < count; i++) {
        FunctionOutcome *outcome = &verification->outcomes[i];
        if (outdated[i] && outcome->changed)
            outcome->verified = outcome->confirmed_by_tune = false;
    }
}

static bool has_launch(const Verification *verification, size_t index) {
    return validator_has_launch(verification->validator, verification->before->functions.items[index].name);
}

// A launch that the user gave is run in any case.
static bool is_confirmed(const Verification *verification, size_t index) {
    const BatchHooks *hooks = verification->hooks;
    return hooks->is_confirmed && !has_launch(verification, index) &&
           hooks->is_confirmed(hooks->context, verification->before->sm,
                               &verification->before->functions.items[index],
                               &verification->after->functions.items[index]);
}

static bool can_print(const Cubin *cubin) {
    VEC_EACH (symbol, &cubin->symbols)
        if (symbol->kind == SYMBOL_UNDEFINED && !strcmp(symbol->name, "vprintf"))
            return true;
    return false;
}

// Of two duplicates: whether the validator would run the same code on the same launches. A device function's
// launches are those of its callers.
static bool can_share_verdict(const Verification *verification, size_t a, size_t b) {
    const CubinFunction *written = verification->after->functions.items;
    return written[a].is_kernel && identical_functions(&written[a], &written[b]) &&
           plans_are_equal(&verification->plans[a], &verification->plans[b]) &&
           !has_launch(verification, a) && !has_launch(verification, b);
}

static void add_checks_for_duplicates(Arena *arena, Verification *verification, size_t index) {
    FunctionIndices *latest = NULL;
    do {
        FunctionOutcome *outcome = &verification->outcomes[index];
        if (!outcome->changed || outcome->verified)
            continue;
        // tune cannot see printed text, so the emulator still gets to look for a difference in that.
        outcome->confirmed_by_tune = is_confirmed(verification, index);
        outcome->verified = outcome->confirmed_by_tune && !can_print(verification->before);
        if (outcome->verified)
            continue;
        if (!latest || !can_share_verdict(verification, latest->items[0], index)) {
            VEC_PUSH(arena, &verification->checks, (FunctionIndices){0});
            latest = &verification->checks.items[verification->checks.count - 1];
        }
        VEC_PUSH(arena, latest, index);
    } while ((index = verification->duplicates[index].next) != 0);
}

void verification_begin_round(Arena *arena, Verification *verification, const Cubin *written) {
    if (verification->after)
        forget_outdated_verdicts(arena, verification, written);
    verification->after = written;
    verification->checks.count = 0;
    for (size_t i = 0; i < written->functions.count; i++)
        if (verification->duplicates[i].is_first)
            add_checks_for_duplicates(arena, verification, i);
}

static void give_hints(CubinPair *pair, const LaunchContract *contract, const CubinFunction *function) {
    uint32_t block[3];
    hinted_block(contract, &function->resources, block);
    cubin_pair_set_hints(pair, block, contract->promises_dynamic_shared, contract->dynamic_shared_bytes);
}

// The given launches of a device function's callers test it too, though those kernels may be unchanged.
static bool run_launches_of_callers(Arena *scratch, const Verification *verification, CubinPair *pair,
                                    size_t callee, Comparison *gravest, Error *error) {
    const Cubin *cubin = verification->before;
    bool *callers = NEW(scratch, bool, cubin->functions.count);
    callers[callee] = true;
    mark_callers(cubin, callers);
    for (size_t i = 0; i < cubin->functions.count; i++) {
        Comparison comparison;
        if (!callers[i] || i == callee || !has_launch(verification, i))
            continue;
        if (!validate_function(pair, cubin->functions.items[i].name, &comparison, error))
            return false;
        if (comparison.verdict > gravest->verdict)
            *gravest = comparison;
    }
    return true;
}

bool verification_run_check(Arena *results, Arena *scratch, const Verification *verification, CubinPair *pair,
                            size_t check, Error *error) {
    const FunctionIndices *indices = &verification->checks.items[check];
    size_t first = indices->items[0];
    const CubinFunction *function = &verification->before->functions.items[first];
    Comparison comparison;
    give_hints(pair, &verification->plans[first].contract, function);
    if (!validate_function(pair, function->name, &comparison, error) ||
        (!function->is_kernel &&
         !run_launches_of_callers(scratch, verification, pair, first, &comparison, error)))
        return false;
    comparison.detail = keep_text(results, comparison.detail);
    comparison.condition = keep_text(results, comparison.condition);
    VEC_EACH (index, indices) {
        FunctionOutcome *outcome = &verification->outcomes[*index];
        outcome->verified = true;
        outcome->confirmed_by_tune &= comparison.verdict != VERDICT_DIFFERENT;
        outcome->comparison = outcome->confirmed_by_tune ? (Comparison){0} : comparison;
    }
    return true;
}
