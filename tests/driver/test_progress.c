#include "driver/batch.h"
#include "driver/report.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

static double latest_share;
static unsigned reports, setbacks;

static void note_share(double share_done) {
    setbacks += share_done < latest_share;
    latest_share = share_done;
    reports++;
}

typedef struct {
    Bytes image, report;
} Outputs;

static Outputs rewrite(const char *path, const Settings *settings, BatchHooks hooks) {
    Binary binary;
    BatchResult result;
    Error error;
    assert_true(binary_open(test_arena(), fixture_bytes(path), 0, &binary, &error));
    assert_true(batch_rewrite(test_arena(), &binary, settings, &hooks, &result, &error));
    assert_false(bytes_equal(result.image, fixture_bytes(path)));
    return (Outputs){result.image, batch_report(test_arena(), &binary, &result)};
}

static void progress_grows_to_the_end_and_alters_nothing(void **state) {
    (void)state;
    const char *const paths[] = {CUBIN_FIXTURE("versions_linked.sm_50.cubin"),
                                 CUBIN_FIXTURE("duplicates.sm_90.cubin")};
    for (size_t i = 0; i < 2 * COUNT_OF(paths); i++) {
        Settings settings = {
            .plan = {ALL_PASSES, ALL_PASSES, .contract.block = {64}}, .threads = 3, .no_verify = i % 2};
        latest_share = reports = setbacks = 0;
        Outputs shown = rewrite(paths[i / 2], &settings, (BatchHooks){.progress = note_share});
        assert_true(reports > 2 && !setbacks && latest_share == 1);
        Outputs silent = rewrite(paths[i / 2], &settings, (BatchHooks){0});
        assert_true(bytes_equal(shown.image, silent.image) && bytes_equal(shown.report, silent.report));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(progress_grows_to_the_end_and_alters_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
