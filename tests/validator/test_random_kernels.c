// Rewrites random kernels and validates the results in the emulator.
// `test_random_kernels COUNT [FIRST_SEED [SM]]` runs longer, or repeats one failure.
#include <stdio.h>
#include <stdlib.h>

#include "rewriter/rewrite.h"
#include "support/random_kernel.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/validate.h"

static unsigned long kernels_per_architecture = 12, first_seed, only_sm;

static const struct {
    const char *name;
    RewritePlan plan;
} modes[] = {
    {"plain", {.passes = ALL_PASSES}},
    {"--block 64", {.passes = ALL_PASSES, .contract.block = {64, 0, 0}}},
    {"every pass forced", {.passes = ALL_PASSES, .forced = ALL_PASSES}},
    {"every pass forced, --block 16x2x2",
     {.passes = ALL_PASSES, .forced = ALL_PASSES, .contract.block = {16, 2, 2}}},
};

typedef struct {
    unsigned refused, changed, undecided;
    unsigned fixes[PASS_COUNT];
} Tally;

static Comparison validate(Arena *arena, const Cubin *before, const Cubin *after,
                           const LaunchContract *contract, uint64_t seed) {
    ValidationOptions options = {.seed = seed, .limit_shared = true};
    memcpy(options.block, contract->block, sizeof options.block);
    CubinPair *pair = cubin_pair_open(arena, validator_open(arena, &options), before, after);
    Comparison comparison;
    Error error;
    assert_true(validate_function(pair, "kernel", &comparison, &error));
    return comparison;
}

static void rewrite_and_validate(Arena *arena, int sm, uint64_t seed, Tally *tally) {
    const char *text = random_kernel(arena, sm, seed);
    const Cubin *before = sass_cubin(sm, text);
    Bytes previous = {0};
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        FunctionUpdate update;
        RewriteReport report;
        rewrite_function(arena, before, before->functions.items, &modes[mode].plan, &update, &report);
        if (report.refusal && !tally->refused++)
            printf("sm_%d, seed %lu, %s: left alone: %s\n", sm, seed, modes[mode].name, report.refusal);
        if (!report.changed || bytes_equal(update.code, previous))
            continue;
        previous = update.code;
        Comparison comparison =
            validate(arena, before, sass_cubin_of(&report.kernel), &modes[mode].plan.contract, seed);
        tally->changed++;
        VEC_EACH (finding, &report.findings)
            tally->fixes[finding->pass] += finding->fixed;
        if (comparison.verdict == VERDICT_UNDECIDED && !tally->undecided++)
            printf("sm_%d, seed %lu, %s: undecided: %s\n", sm, seed, modes[mode].name, comparison.detail);
        if (comparison.verdict != VERDICT_DIFFERENT)
            continue;
        printf("A:\n%s\nB:\n%s\n", sass_text(sass_kernel(sm, text)), sass_text_with_controls(&report.kernel));
        fail_msg("sm_%d, seed %lu, %s: %s", sm, seed, modes[mode].name, comparison.detail);
    }
}

static void rewrites_keep_results(void **state) {
    int sm = *(int *)*state;
    Tally tally = {0};
    if (only_sm && only_sm != (unsigned)sm)
        skip();
    for (uint64_t seed = first_seed; seed < first_seed + kernels_per_architecture; seed++) {
        ArenaMark mark = arena_mark(test_arena());
        rewrite_and_validate(test_arena(), sm, seed, &tally);
        arena_rewind(test_arena(), mark);
    }
    printf("sm_%d: %lu kernels, %u rewrites, %u undecided, %u refusals; fixes:", sm, kernels_per_architecture,
           tally.changed, tally.undecided, tally.refused);
    for (Pass pass = 0; pass < PASS_COUNT; pass++)
        printf(" %s %u%s", pass_name(pass), tally.fixes[pass], pass + 1 < PASS_COUNT ? "," : "\n");
    assert_true(tally.changed >= kernels_per_architecture * 3 / 4);
    assert_true(tally.undecided <= (tally.changed + 9) / 10);
}

int main(int argc, char **argv) {
    unsigned long *settings[] = {&kernels_per_architecture, &first_seed, &only_sm};
    for (int i = 1; i < argc && i <= (int)COUNT_OF(settings); i++)
        *settings[i - 1] = strtoul(argv[i], NULL, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(rewrites_keep_results, &(int){30}),
        cmocka_unit_test_prestate(rewrites_keep_results, &(int){35}),
        cmocka_unit_test_prestate(rewrites_keep_results, &(int){50}),
        cmocka_unit_test_prestate(rewrites_keep_results, &(int){75}),
        cmocka_unit_test_prestate(rewrites_keep_results, &(int){90}),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
