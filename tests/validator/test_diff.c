#include "base/bytes.h"
#include "base/random.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/edits/diff.h"

enum { SHORT = 24, LONG = 6000 };

static int longest_common(const uint64_t *a, int a_count, const uint64_t *b, int b_count) {
    int lengths[SHORT + 1][SHORT + 1] = {0};
    for (int i = 0; i < a_count; i++)
        for (int j = 0; j < b_count; j++)
            lengths[i + 1][j + 1] =
                a[i] == b[j] ? lengths[i][j] + 1 : MAX(lengths[i][j + 1], lengths[i + 1][j]);
    return lengths[a_count][b_count];
}

static int count_valid_matches(const uint64_t *a, int a_count, const uint64_t *b, int b_count) {
    int32_t *matches = NEW(test_arena(), int32_t, a_count), previous = -1, count = 0;
    diff_match(test_arena(), a, a_count, b, b_count, matches);
    for (int i = 0; i < a_count; i++)
        if (matches[i] != UNMATCHED) {
            assert_in_range(matches[i], previous + 1, b_count - 1);
            assert_int_equal(a[i], b[previous = matches[i]]);
            count++;
        }
    return count;
}

static void finds_a_longest_common_subsequence(void **state) {
    (void)state;
    Random random = {1};
    for (int round = 0; round < 5000; round++) {
        uint64_t a[SHORT], b[SHORT];
        int a_count = random_below(&random, SHORT + 1), b_count = random_below(&random, SHORT + 1);
        for (int i = 0; i < SHORT; i++) {
            a[i] = random_below(&random, 2 + round % 7);
            b[i] = random_below(&random, 2 + round % 7);
        }
        assert_int_equal(count_valid_matches(a, a_count, b, b_count), longest_common(a, a_count, b, b_count));
    }
}

static void copes_with_more_differences_than_it_searches(void **state) {
    (void)state;
    uint64_t *a = NEW(test_arena(), uint64_t, LONG), *b = NEW(test_arena(), uint64_t, LONG);
    for (int i = 0; i < LONG; i++) {
        a[i] = i;
        b[i] = i % 2 ? i : i + LONG;
    }
    assert_int_equal(count_valid_matches(a, LONG, b, LONG), LONG / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_longest_common_subsequence),
        cmocka_unit_test(copes_with_more_differences_than_it_searches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
