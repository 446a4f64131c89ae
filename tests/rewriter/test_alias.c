#include "base/text.h"
#include "driver/batch.h"
#include "rewriter/ir/memory.h"
#include "support/passes.h"
#include "support/sass.h"
#include "support/testing.h"
#include "support/verdicts.h"

static const int architectures[] = {35, 50, 90};
static const RewritePlan FORCED = {.passes = 1 << PASS_ALIAS, .forced = 1 << PASS_ALIAS};

// R2 and R4 point at the thread's word of the two buffers, and R6 is the third parameter. In the body, `load`
// and `store` stand for plain global accesses, and `step` adds R6 words to R4.
static const char *kernel_text(int sm, const char *body) {
    static const char *const words[] = {"load", "store", "step", "[R2", "[R4"};
    bool is_hopper = sm == 90;
    const char *const meanings[] = {
        sm == 35 ? "LD.E" : "LDG.E", sm == 35 ? "ST.E" : "STG.E",
        is_hopper ? "IMAD.WIDE R4, R6, 0x4, R4"
                  : "SHR R7, R6, 0x1e; ISCADD R4.CC, R6, R4, 0x2; IADD.X R5, R5, R7",
        is_hopper ? "desc[UR4][R2.64" : "[R2", is_hopper ? "desc[UR4][R4.64" : "[R4"};
    Text text = {.arena = test_arena()};
    text_puts(&text, ".parameters 8 8 4; .registers 32; S2R R0, SR_TID.X;");
    text_puts(&text, is_hopper
                         ? "ULDC.64 UR4, c[0x0][0x208]; LDC.64 R2, c[0x0][0x210]; LDC.64 R4, c[0x0][0x218];"
                           "IMAD.WIDE R2, R0, 0x400, R2; IMAD.WIDE R4, R0, 0x400, R4; LDC R6, c[0x0][0x220];"
                         : "ISCADD R2.CC, R0, c[0x0][0x140], 0xa; IADD.X R3, RZ, c[0x0][0x144];"
                           "ISCADD R4.CC, R0, c[0x0][0x148], 0xa; IADD.X R5, RZ, c[0x0][0x14c];"
                           "MOV R6, c[0x0][0x150];");
    while (*body) {
        size_t word = 0;
        while (word < COUNT_OF(words) && strncmp(body, words[word], strlen(words[word])) != 0)
            word++;
        if (word < COUNT_OF(words))
            text_puts(&text, meanings[word]);
        else
            text_append(&text, body, 1);
        body += word < COUNT_OF(words) ? strlen(words[word]) : 1;
    }
    text_puts(&text, "EXIT");
    return text_string(&text);
}

// The loads and stores between the test's branch and the next, as "LLSS"; "" when there is no test.
static const char *fast_accesses(const Kernel *kernel) {
    Text text = {.arena = test_arena()};
    unsigned branches = 0;
    VEC_EACH (instruction, &kernel->code) {
        MemoryAccess access;
        branches += instruction->opcode == OP_BRA;
        if (branches == 1 && describe_access(instruction, &access) && access.space <= SPACE_GLOBAL)
            text_puts(&text, access.is_store ? "S" : "L");
    }
    return count_opcode(kernel, OP_VOTE) ? text_string(&text) : "";
}

// One thread, with the second pointer `distance` bytes after the first in one allocation.
static const char *overlapping_launch(int distance, int stride) {
    return arena_printf(
        test_arena(),
        "{\"kernel\": \"kernel\", \"grid\": 1, \"block\": 1, \"allocations\": [{\"name\": \"all\", "
        "\"buffer\": \"u32\", \"count\": 512, \"fill\": \"random\"}], \"args\": ["
        "{\"pointer\": \"all\", \"offset\": 1024}, {\"pointer\": \"all\", \"offset\": %d}, "
        "{\"i32\": %d}]}",
        1024 + distance, stride);
}

static void assert_fast_path(const char *body, const char *accesses) {
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const char *text = kernel_text(architectures[i], body);
        RewriteReport report = rewritten(architectures[i], text, FORCED);
        assert_string_equal(fast_accesses(&report.kernel), accesses);
    }
}

static void assert_right_at_every_distance(const char *body, int stride) {
    enum { REACH = 80 };
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const char *text = kernel_text(architectures[i], body);
        RewriteReport report = rewritten(architectures[i], text, FORCED);
        const Cubin *before = sass_cubin(architectures[i], text), *after = sass_cubin_of(&report.kernel);
        assert_true(report.changed);
        for (int distance = -REACH; distance <= REACH; distance += 4)
            assert_same_launch(before, after, overlapping_launch(distance, stride));
    }
}

#define COPY(offset) "load R8, [R4+" #offset "]; FADD R8, R8, R8; store [R2+" #offset "], R8;"
#define COPIES COPY(0x0) COPY(0x10) COPY(0x20) COPY(0x30)
#define ADD "load R8, [R4]; PRMT R9, R9, 0x4210, R8; PRMT R9, R9, 0x2103, RZ; store [R2], R9; step;"
#define SUM "MOV R9, RZ;" ADD ADD ADD ADD
#define REUSE(offset) "load R8, [R4]; load R9, [R4+0x8]; PRMT R8, R8, 0x5140, R9; store [R2+" #offset "], R8;"
#define RELOADS REUSE(0x0) REUSE(0x10) REUSE(0x20)

static void loads_pass_stores(void **state) {
    (void)state;
    assert_fast_path(COPIES, "LLLLSSSS");
    assert_right_at_every_distance(COPIES, 0);
}

static void a_sum_is_stored_once(void **state) {
    (void)state;
    assert_fast_path(SUM, "LLLLS");
    static const int strides[] = {0, 1, 5, -3};
    for (size_t i = 0; i < COUNT_OF(strides); i++)
        assert_right_at_every_distance(SUM, strides[i]);
}

static void reloads_go(void **state) {
    (void)state;
    assert_fast_path(RELOADS, "SSS");
    assert_right_at_every_distance(RELOADS, 0);
}

static void stored_values_are_forwarded(void **state) {
    (void)state;
#define TWO_SUMS                                                                                             \
    "load R8, [R2]; PRMT R8, R8, 0x4321, R6; store [R2], R8; load R9, [R4]; PRMT R9, R9, 0x6321, R8; store " \
    "[R4], R9;"
    assert_fast_path(TWO_SUMS TWO_SUMS, "LLSS");
    assert_right_at_every_distance(TWO_SUMS TWO_SUMS, 0x5a);
}

static void accesses_of_other_sizes_meet_at_their_edges(void **state) {
    (void)state;
#define MIXED_SIZES                                                                                          \
    "load.U8 R8, [R4+0x1]; store [R2], R8; load.U8 R8, [R4+0x3]; store.U8 [R2+0x13], R8;"                    \
    "load R8, [R4+0x4]; store [R2+0x20], R8;"
    assert_right_at_every_distance(MIXED_SIZES, 0);
}

static void a_store_that_is_read_stays(void **state) {
    (void)state;
    assert_fast_path("MOV R9, RZ;" ADD ADD "load.U8 R10, [R2+0x1];" ADD "store [R2+0x40], R10;", "LLLSLSS");
}

static void a_guarded_store_overwrites_nothing(void **state) {
    (void)state;
    assert_fast_path("MOV R9, RZ; ISETP.LT.AND P0, PT, R0, 0x7, PT;" ADD ADD
                     "load R8, [R4]; @P0 store [R2], R8;",
                     "LLLSS");
}

static void nothing_passes_what_orders_memory(void **state) {
    (void)state;
    static const char *const stops[][2] = {
        {"BAR.SYNC 0x0", "BAR.SYNC.DEFER_BLOCKING 0x0"},
        {"MEMBAR.CTA", "MEMBAR.SC.CTA"},
        {"load.CV R10, [R4+0x80]", "load.STRONG.SYS R10, [R4+0x80]"},
        {"store.WT [R2+0x80], R8", "store.STRONG.SYS [R2+0x80], R8"},
        {"RED.E.ADD [R2+0x80], R8", "REDG.E.ADD.STRONG.GPU [R2+0x80], R8"},
        {"LDS R10, [RZ]", "LDS R10, [RZ]"},
        {"NOP", "NOP"}, // all that is left of __syncwarp
    };
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        for (size_t stop = 0; stop < COUNT_OF(stops); stop++) {
            int sm = architectures[i];
            const char *body = arena_printf(test_arena(), COPY(0x0) "%s;" COPY(0x10), stops[stop][sm == 90]);
            assert_false(rewritten(sm, kernel_text(sm, body), FORCED).changed);
        }
    assert_fast_path(COPY(0x0) COPY(0x10), "LLSS");
}

static void a_loop_that_polls_is_left_alone(void **state) {
    (void)state;
#define POLLING(load)                                                                                        \
    "again:" COPIES load " R10, [R4+0x80]; ISETP.EQ.AND P0, PT, R10, 0x1, PT; @P0 BRA again;"
    assert_false(rewritten(50, kernel_text(50, POLLING("load.CV")), FORCED).changed);
    assert_false(rewritten(90, kernel_text(90, POLLING("load.STRONG.SYS")), FORCED).changed);
}

static void a_small_gain_does_not_pay_for_the_test(void **state) {
    (void)state;
    RewritePlan plan = {.passes = 1 << PASS_ALIAS, .min_gain = 0.01};
    assert_false(rewritten(50, kernel_text(50, COPY(0x0) COPY(0x10)), plan).changed);
    // Neighbouring words come from the cache.
    assert_false(rewritten(50, kernel_text(50, COPY(0x0) COPY(0x4) COPY(0x8) COPY(0xc)), plan).changed);
    assert_true(rewritten(50, kernel_text(50, COPY(0x0) COPY(0x80) COPY(0x100) COPY(0x180)), plan).changed);
}

// B hoists the second load unless R4 - R2 + `tested` is between 0 and 0x10. They meet when R4 - R2 is -0x10.
static Comparison compare_with_test_for(const char *tested) {
    const char *b =
        arena_printf(test_arena(),
                     "IADD R7, R4, -R2; IADD32I R7, R7, %s; ISETP.GT.U32.AND P0, PT, R7, 0x10, PT;"
                     "VOTE.ALL RZ, P0, P0; @!P0 BRA slow;"
                     "load R8, [R4]; load R9, [R4+0x10]; FADD R8, R8, R8; FADD R9, R9, R9;"
                     "store [R2], R8; store [R2+0x10], R9; EXIT; slow:" COPY(0x0) COPY(0x10),
                     tested);
    return compare_cubins(sass_cubin(50, kernel_text(50, COPY(0x0) COPY(0x10))),
                          sass_cubin(50, kernel_text(50, b)));
}

static void the_validator_finds_a_test_of_the_wrong_distance(void **state) {
    (void)state;
    assert_verdict(compare_with_test_for("0x10"), VERDICT_SAME, NULL);
    assert_verdict(compare_with_test_for("0x0"), VERDICT_DIFFERENT, "pointers close together");
}

// The pointers are always 4 KiB or more apart, so no launch runs the original stretch.
static void an_undecided_stretch_does_not_cost_the_other_fixes(void **state) {
    (void)state;
    const char *text = kernel_text(50, "IMUL R10, R0, R0; LOP32I.AND R7, R6, 0xf0; IADD32I R7, R7, 0x1000;"
                                       "IADD R4.CC, R2, R7; IADD.X R5, RZ, R3;" COPIES);
    Settings settings = default_settings();
    settings.plan.passes = settings.plan.forced = 1 << PASS_DCE | 1 << PASS_ALIAS;
    const Cubin *cubin = sass_cubin(50, text);
    FunctionUpdate update;
    RewriteReport report;
    rewrite_function(test_arena(), cubin, cubin->functions.items, &settings.plan, &update, &report);
    assert_verdict(compare_cubins(cubin, sass_cubin_of(&report.kernel)), VERDICT_UNDECIDED, "not exercised");

    Binary binary;
    BatchResult result;
    Error error;
    assert_true(binary_open(test_arena(), cubin->functions.items->code, 50, &binary, &error));
    assert_true(batch_rewrite(test_arena(), &binary, &settings, &(BatchHooks){0}, &result, &error));
    const FunctionOutcome *outcome = result.functions.items[0];
    assert_true(outcome->changed && outcome->verified && outcome->comparison.verdict == VERDICT_SAME);
    assert_true(outcome->after.instructions < outcome->before.instructions);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loads_pass_stores),
        cmocka_unit_test(a_sum_is_stored_once),
        cmocka_unit_test(reloads_go),
        cmocka_unit_test(stored_values_are_forwarded),
        cmocka_unit_test(accesses_of_other_sizes_meet_at_their_edges),
        cmocka_unit_test(a_store_that_is_read_stays),
        cmocka_unit_test(a_guarded_store_overwrites_nothing),
        cmocka_unit_test(nothing_passes_what_orders_memory),
        cmocka_unit_test(a_loop_that_polls_is_left_alone),
        cmocka_unit_test(a_small_gain_does_not_pay_for_the_test),
        cmocka_unit_test(the_validator_finds_a_test_of_the_wrong_distance),
        cmocka_unit_test(an_undecided_stretch_does_not_cost_the_other_fixes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
