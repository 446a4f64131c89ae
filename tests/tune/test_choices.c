#include "api/tune_choices.h"
#include "support/sass.h"
#include "support/testing.h"

static bool beats_original(Timing candidate, Timing original) {
    return is_clear_win(&candidate, &original, &original, 1);
}

static void a_win_must_exceed_the_noise(void **state) {
    (void)state;
    assert_true(beats_original((Timing){0.98, 0.001}, (Timing){1, 0.001}));
    assert_false(beats_original((Timing){0.995, 0}, (Timing){1, 0}));
    assert_false(beats_original((Timing){0.95, 0.1}, (Timing){1, 0.1}));
    assert_false(beats_original((Timing){0, 0}, (Timing){0, 0}));
}

static void a_win_slows_no_launch_down(void **state) {
    (void)state;
    const Timing original[] = {{10, 0}, {1, 0}}, mixed[] = {{1, 0}, {1.1, 0}}, even[] = {{1, 0}, {1.005, 0}};
    assert_false(is_clear_win(mixed, original, original, 2));
    assert_true(is_clear_win(even, original, original, 2));
}

static void the_contract_covers_every_launch(void **state) {
    (void)state;
    const Launch flat = {.block = {128, 1, 1}}, square = {.block = {16, 16, 1}, .shared_bytes = 64},
                 cooperative = {.block = {128, 1, 1}, .cooperative = true};
    const Launch *all[] = {&flat, &cooperative, &square};
    LaunchContract narrow = contract_of_launches(&(KernelLaunches){all, 1, 1});
    assert_memory_equal(narrow.block, flat.block, sizeof flat.block);
    assert_false(contract_allows(&narrow, &square));
    assert_false(contract_allows(&narrow, &cooperative));
    LaunchContract wide = contract_of_launches(&(KernelLaunches){all, 3, 3});
    assert_memory_equal(wide.block, ((uint32_t[]){256, 0, 0}), sizeof wide.block);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        assert_true(contract_allows(&wide, all[i]));
}

static bool has_plan(const Plans *plans, uint32_t passes, uint32_t forced) {
    VEC_EACH (plan, plans)
        if (plan->passes == passes && plan->forced == forced)
            return true;
    return false;
}

static void each_allowed_pass_is_tried_off_and_forced(void **state) {
    (void)state;
    enum { ALLOWED = ALL_PASSES & ~(1 << PASS_MERGE), ARRAYS = 1 << PASS_ARRAYS };
    Plans plans = neighbouring_plans(test_arena(), &(RewritePlan){.passes = ALLOWED}, ALLOWED,
                                     &(LaunchContract){.block = {32}});
    assert_int_equal(plans.items[0].contract.block[0], 0);
    assert_int_equal(plans.items[1].contract.block[0], 32);
    assert_true(has_plan(&plans, ALLOWED & ~ARRAYS, 0));
    assert_true(has_plan(&plans, ALLOWED, ARRAYS));
    assert_true(has_plan(&plans, ALLOWED & ~(1 << PASS_LOCAL | 1 << PASS_TABLES | 1 << PASS_SHARED), ARRAYS));
    VEC_EACH (plan, &plans)
        assert_false((plan->passes | plan->forced) & ~ALLOWED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_win_must_exceed_the_noise),
        cmocka_unit_test(a_win_slows_no_launch_down),
        cmocka_unit_test(the_contract_covers_every_launch),
        cmocka_unit_test(each_allowed_pass_is_tried_off_and_forced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
