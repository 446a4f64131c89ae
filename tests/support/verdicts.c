#include "support/verdicts.h"

#include "support/sass.h"
#include "support/testing.h"

static CubinPair *open_pair(const Cubin *a, const Cubin *b) {
    Validator *validator = validator_open(test_arena(), &(ValidationOptions){.backend = BACKEND_EMULATOR});
    return cubin_pair_open(test_arena(), validator, a, b);
}

Comparison compare_cubins(const Cubin *a, const Cubin *b) {
    Comparison comparison;
    Error error;
    assert_true(validate_function(open_pair(a, b), "kernel", &comparison, &error));
    return comparison;
}

Comparison compare_on_launch(const Cubin *a, const Cubin *b, const char *json) {
    Launches launches;
    Comparison comparison = {0};
    Error error;
    if (!launches_parse(test_arena(), (Bytes){(const uint8_t *)json, strlen(json)}, NULL, 0, &launches,
                        &error) ||
        !validate_launch(open_pair(a, b), launches.items, &comparison, NULL, &error))
        fail_msg("%s", error.message);
    return comparison;
}

void assert_verdict(Comparison comparison, Verdict verdict, const char *detail) {
    const char *said = comparison.detail ? comparison.detail : "";
    if (comparison.verdict != verdict || (detail && !strstr(said, detail)))
        fail_msg("expected %s, \"%s\", but got %s: %s", verdict_name(verdict), detail ? detail : "",
                 verdict_name(comparison.verdict), said);
}

EditCoverage expect(Verdict verdict, const char *detail, const char *a, const char *b) {
    Comparison comparison = compare_cubins(sass_cubin(50, a), sass_cubin(50, b));
    assert_verdict(comparison, verdict, detail);
    return comparison.edits;
}
