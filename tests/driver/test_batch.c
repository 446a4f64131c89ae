// What a batch does with bad rewrites. This program has a rewriter of its own, which makes them on purpose.
#include "driver/batch.h"
#include "encoder/parse.h"
#include "program/layout.h"
#include "program/read.h"
#include "support/edit.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

static enum { DROP_STORES, BREAK_UPDATE, UNROLL_UNDECIDABLY } sabotage;

// Puts a NOP before every function, and sabotages one.
void rewrite_function(Arena *arena, const Cubin *cubin, const CubinFunction *function,
                      const RewritePlan *plan, FunctionUpdate *update, RewriteReport *report) {
    Kernel *kernel = &report->kernel;
    Instruction nop;
    Parts parts;
    Error error;
    if (!kernel_read(arena, arch_find(cubin->sm), function, kernel, &error) ||
        !parse_instruction(kernel->arch, "NOP", 0, &parts, &nop, NULL, &error))
        return;
    bool is_victim = !strcmp(function->name, "plain");
    Edit edit = edit_begin(arena, kernel);
    for (int32_t i = 0; is_victim && sabotage == DROP_STORES && i < (int32_t)kernel->code.count; i++)
        if (kernel->code.items[i].opcode == OP_STG)
            edit_replace(&edit, i, &nop);
    edit_insert_before(&edit, 0, &nop);
    report->has_unrolled = is_victim && sabotage == UNROLL_UNDECIDABLY && !plan->keeps_loops;
    Instruction fence; // no run can show that one more is harmless
    if (report->has_unrolled && parse_instruction(kernel->arch, "MEMBAR.GL", 0, &parts, &fence, NULL, &error))
        edit_insert_before(&edit, 0, &fence);
    edit_commit(&edit);
    kernel->code.items[0].control.stall = 1;
    report->changed = kernel_layout(arena, kernel, update, &error);
    if (is_victim && sabotage == BREAK_UPDATE)
        VEC_PUSH(arena, &update->constant_patches, (ConstantPatch){2, 1 << 20, 0});
}

static void assert_only_the_victim_is_restored(Settings settings, BatchHooks hooks, const char *reason) {
    Bytes input = fixture_bytes(CUBIN_FIXTURE("module.sm_50.cubin"));
    settings.threads = 3;
    Binary binary;
    BatchResult result;
    Error error;
    assert_true(binary_open(test_arena(), input, 0, &binary, &error));
    assert_true(batch_rewrite(test_arena(), &binary, &settings, &hooks, &result, &error));
    const Cubin *before = opened_cubin(input), *after = opened_cubin(result.image);
    assert_true(bytes_equal(function_named(before, "plain")->code, function_named(after, "plain")->code));
    assert_false(
        bytes_equal(function_named(before, "branchy")->code, function_named(after, "branchy")->code));
    const FunctionOutcome *victim =
        result.functions.items[function_named(before, "plain") - before->functions.items];
    assert_false(victim->changed);
    assert_non_null(strstr(victim->refusal, reason));
}

static void verification_takes_back_a_wrong_kernel(void **state) {
    (void)state;
    sabotage = DROP_STORES;
    assert_only_the_victim_is_restored(default_settings(), (BatchHooks){0}, "other results");
}

static void undecided_unrolling_is_tried_again_without(void **state) {
    (void)state;
    sabotage = UNROLL_UNDECIDABLY;
    Settings settings = default_settings();
    Binary binary;
    BatchResult result;
    Error error;
    assert_true(
        binary_open(test_arena(), fixture_bytes(CUBIN_FIXTURE("module.sm_50.cubin")), 0, &binary, &error));
    assert_true(batch_rewrite(test_arena(), &binary, &settings, &(BatchHooks){0}, &result, &error));
    const Cubin *after = opened_cubin(result.image);
    const FunctionOutcome *victim =
        result.functions.items[function_named(after, "plain") - after->functions.items];
    assert_true(victim->changed && victim->verified);
    assert_false(victim->has_unrolled);
    assert_int_equal(victim->comparison.verdict, VERDICT_SAME);
}

static bool confirm_all(void *context, int sm, const CubinFunction *original, const CubinFunction *result) {
    (void)context, (void)sm, (void)original, (void)result;
    return true;
}

static void a_difference_outranks_a_confirmation_where_kernels_can_print(void **state) {
    (void)state;
    sabotage = DROP_STORES;
    assert_only_the_victim_is_restored(default_settings(), (BatchHooks){.is_confirmed = confirm_all},
                                       "other results");
}

static void an_update_that_cannot_be_written_stops_no_other(void **state) {
    (void)state;
    sabotage = BREAK_UPDATE;
    assert_only_the_victim_is_restored((Settings){.no_verify = true}, (BatchHooks){0}, "jump table");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verification_takes_back_a_wrong_kernel),
        cmocka_unit_test(undecided_unrolling_is_tried_again_without),
        cmocka_unit_test(a_difference_outranks_a_confirmation_where_kernels_can_print),
        cmocka_unit_test(an_update_that_cannot_be_written_stops_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
