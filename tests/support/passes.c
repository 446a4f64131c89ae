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

void assert_same_launch(const Cubin *before, const Cubin *after, const char *launch) {
    Launches launches;
    Comparison comparison;
    Error error;
    Validator *validator = validator_open(test_arena(), &(ValidationOptions){.backend = BACKEND_EMULATOR});
    if (!launches_parse(test_arena(), (Bytes){(const uint8_t *)launch, strlen(launch)}, NULL, 1, &launches,
                        &error) ||
        !validate_launch(cubin_pair_open(test_arena(), validator, before, after), launches.items, &comparison,
                         NULL, &error))
        fail_msg("%s", error.message);
    else if (comparison.verdict != VERDICT_SAME)
        fail_msg("%s\n%s", launch, comparison.detail);
}

// The first parameter points at random words, and the others are zeros.
static const char *launch_text(const CubinFunction *kernel, const uint32_t block[3], uint32_t shared_bytes) {
    Text text = {.arena = test_arena()};
    text_printf(&text,
                "{\"kernel\": \"kernel\", \"grid\": 1, \"block\": [%u, %u, %u], \"shared_bytes\": %u, "
                "\"args\": [{\"buffer\": \"u32\", \"count\": 16384, \"fill\": \"random\"}",
                block[0], MAX(block[1], 1U), MAX(block[2], 1U), shared_bytes);
    for (size_t i = 1; i < kernel->parameters.count; i++)
        text_printf(&text, ", {\"bytes\": \"%0*d\"}", 2 * (int)kernel->parameters.items[i].size, 0);
    text_puts(&text, "]}");
    return text_string(&text);
}

RewriteReport rewritten(int sm, const char *text, RewritePlan plan) {
    const Cubin *cubin = sass_cubin(sm, text);
    FunctionUpdate update;
    RewriteReport report;
    plan.verifies_ir = true;
    rewrite_function(test_arena(), cubin, cubin->functions.items, &plan, &update, &report);
    if (report.refusal)
        fail_msg("%s", report.refusal);
    if (report.changed && plan.contract.block[0] && report.entry_test)
        assert_same_launch(
            cubin, sass_cubin_of(&report.kernel),
            launch_text(cubin->functions.items, plan.contract.block, plan.contract.dynamic_shared_bytes));
    else if (report.changed)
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
