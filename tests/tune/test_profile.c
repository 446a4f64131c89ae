#include "api/profile.h"
#include "support/sass.h"
#include "support/testing.h"

static const uint8_t code[16] = {1, 2, 3};
static const CubinFunction kernel = {.name = "k", .code = {code, sizeof code}, .resources.registers = 8};
static const RewritePlan tuned = {1 << PASS_SHARED | 1 << PASS_REPACK, 1 << PASS_SHARED,
                                  .contract.block = {64, 2, 1}};

static Profile profile_for_kernel(RewritePlan plan) {
    Profile written = {0}, read;
    Error error;
    VEC_PUSH(test_arena(), &written.entries, (ProfileEntry){"k", 90, function_fingerprint(&kernel), plan, 2});
    assert_true(profile_parse(test_arena(), profile_text(test_arena(), &written), &read, &error));
    return read;
}

static void reads_every_member(void **state) {
    (void)state;
    Profile profile;
    Error error;
    assert_true(profile_read(test_arena(), "tests/fixtures/tune/profile.json", &profile, &error));
    assert_int_equal(profile.entries.count, 2);
    const ProfileEntry *first = &profile.entries.items[0];
    assert_int_equal(first->fingerprint, 0xfedcba9876543210);
    assert_int_equal(first->plan.passes, ALL_PASSES & ~(1 << PASS_MERGE));
    assert_int_equal(first->plan.forced, 1 << PASS_SHARED);
    assert_memory_equal(first->plan.contract.block, ((uint32_t[]){16, 8, 1}), 12);
    assert_int_equal(first->plan.contract.dynamic_shared_bytes, 1024);
    assert_true(first->plan.contract.cooperative);
    assert_int_equal(profile.entries.items[1].plan.passes, 0);
}

static void replays_every_set_of_passes(void **state) {
    (void)state;
    for (uint32_t passes = 0; passes <= ALL_PASSES; passes++) {
        Profile profile =
            profile_for_kernel((RewritePlan){passes, passes & 0x55, .contract = tuned.contract});
        RewritePlan plan = {.passes = ALL_PASSES};
        assert_int_equal(profile_apply(&profile, 90, &kernel, &plan), PROFILE_APPLIED);
        assert_int_equal(plan.passes, passes);
        assert_int_equal(plan.forced, passes & 0x55);
        assert_memory_equal(plan.contract.block, tuned.contract.block, sizeof plan.contract.block);
    }
}

static void ignores_entries_for_other_code(void **state) {
    (void)state;
    Profile profile = profile_for_kernel(tuned);
    RewritePlan plan = {.passes = ALL_PASSES};
    CubinFunction edited = kernel, larger = kernel, renamed = kernel;
    edited.code.data = (const uint8_t[16]){1, 2, 3, [15] = 1};
    larger.resources.shared_bytes = 4;
    renamed.name = "other";
    assert_int_equal(profile_apply(&profile, 90, &edited, &plan), PROFILE_STALE);
    assert_int_equal(profile_apply(&profile, 90, &larger, &plan), PROFILE_STALE);
    assert_int_equal(profile_apply(&profile, 90, &renamed, &plan), PROFILE_ABSENT);
    assert_int_equal(profile_apply(&profile, 80, &kernel, &plan), PROFILE_ABSENT);
    assert_int_equal(plan.passes, ALL_PASSES);
    assert_int_equal(plan.contract.block[0], 0);
}

static void lets_the_user_overrule_it(void **state) {
    (void)state;
    Profile profile = profile_for_kernel(tuned);
    RewritePlan plan = {.passes = ALL_PASSES & ~(1 << PASS_SHARED), .contract.block = {256}};
    profile_apply(&profile, 90, &kernel, &plan);
    assert_int_equal(plan.passes, 1 << PASS_REPACK);
    assert_int_equal(plan.forced, 0);
    assert_int_equal(plan.contract.block[0], 256);
}

#define WITH_ENTRY(members)                                                                                  \
    "{\"sassfix_profile\": 1, \"kernels\": [{\"name\": \"k\", \"sm\": 90, " members "}]}"

static void names_the_fault(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {"[1]", "not a profile"},
        {"{\"version\": 1, \"launches\": []}", "not a profile"},
        {"{\"sassfix_profile\": 2, \"new\": 1}", "version 2"},
        {WITH_ENTRY("\"passes\": \"all\""), "kernels[0]: \"code\" is missing"},
        {WITH_ENTRY("\"code\": 1, \"passes\": \"magic\""), "not 'magic'"},
        {WITH_ENTRY("\"code\": 1, \"block\": \"2048\""), "1024 threads"},
        {WITH_ENTRY("\"code\": 1, \"cooperative\": true"), "without --block"},
        {WITH_ENTRY("\"code\": 1, \"blok\": \"32\""), "unknown key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Profile profile;
        Error error;
        Bytes text = {(const uint8_t *)cases[i][0], strlen(cases[i][0])};
        assert_false(profile_parse(test_arena(), text, &profile, &error));
        if (!strstr(error.message, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], error.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_member),
        cmocka_unit_test(replays_every_set_of_passes),
        cmocka_unit_test(ignores_entries_for_other_code),
        cmocka_unit_test(lets_the_user_overrule_it),
        cmocka_unit_test(names_the_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
