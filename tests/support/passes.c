#include "support/passes.h"

#include "base/text.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/validate.h"

void assert_same_results(const Cubin *before, const Kernel *after, uint64_t seed) {
    Validator *validator = validator_open(test_arena(), &(ValidationOptions){.seed = seed});
    Comparison comparison;
    Error error;
    assert_true(validate_function(cubin_pair_open(test_arena(), validator, before, sass_cubin_of(after)),
                                  "kernel", &comparison, &error));
    if (comparison.verdict != VERDICT_SAME)
        fail_msg("seed %lu: %s\n%s", seed, comparison.detail, sass_text(after));
}

RewriteReport rewritten(int sm, const char *text, RewritePlan plan) {
    const Cubin *cubin = sass_cubin(sm, text);
    FunctionUpdate update;
    RewriteReport report;
    rewrite_function(test_arena(), cubin, cubin->functions.items, &plan, &update, &report);
    if (report.refusal)
        fail_msg("%s", report.refusal);
    if (report.changed)
        assert_same_results(cubin, &report.kernel, 1);
    return report;
}

static const char *without_register_numbers(const Kernel *kernel) {
    Text text = {.arena = test_arena()};
    for (const char *at = sass_text(kernel); *at; at += 1 + (*at == 'R' ? strspn(at + 1, "0123456789") : 0))
        text_append(&text, at, 1);
    return text_string(&text);
}

void assert_shape(const Kernel *kernel, const char *expected) {
    assert_string_equal(without_register_numbers(kernel),
                        without_register_numbers(sass_kernel(kernel->arch->sm, expected)));
}

unsigned count_opcode(const Kernel *kernel, Opcode opcode) {
    unsigned count = 0;
    VEC_EACH (instruction, &kernel->code)
        count += instruction->opcode == opcode;
    return count;
}

void assert_outcome(const RewriteReport *report, const char *words) {
    VEC_EACH (finding, &report->findings)
        if (strstr(finding->outcome, words))
            return;
    fail_msg("no outcome says '%s'; the first is '%s'", words,
             report->findings.count ? report->findings.items[0].outcome : "missing");
}
