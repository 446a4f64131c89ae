#include "driver/names.h"
#include "support/sass.h"
#include "support/testing.h"

static void patterns_match_every_spelling(void **state) {
    (void)state;
    const char *name = "_ZN2ns4blurILi3EEEvPf";
    static const char *const patterns[] = {"_ZN2ns*", "void ns::blur<3>(float*)", "ns::blur<3>(*)",
                                           "ns::blur", "*::blur"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        assert_true(name_matches(test_arena(), patterns[i], name));
    assert_false(name_matches(test_arena(), "blur", name));
}

static void plain_names_leave_out_anonymous_namespaces(void **state) {
    (void)state;
    assert_true(name_matches(test_arena(), "blur", "_ZN12_GLOBAL__N_14blurEPf"));
    assert_true(name_matches(test_arena(), "ns::blur", "_ZN2ns12_GLOBAL__N_14blurILi3EEEvPf"));
    assert_false(name_matches(test_arena(), "ns::", "_ZN2ns12_GLOBAL__N_14blurILi3EEEvPf"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_every_spelling),
        cmocka_unit_test(plain_names_leave_out_anonymous_namespaces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
