// The textbook passes: fold, branches, gvn and dce.
#include "base/text.h"
#include "support/passes.h"
#include "support/prologues.h"
#include "support/sass.h"
#include "support/testing.h"

static const int before_volta[] = {30, 35, 50};

static RewriteReport after_pass(Pass pass, int sm, const char *body) {
    const char *text = arena_printf(test_arena(), "%s%s", sm < 70 ? KEPLER : HOPPER, body);
    return rewritten(sm, text, (RewritePlan){.passes = 1U << pass});
}

static void assert_becomes_on(Pass pass, int sm, const char *before, const char *after) {
    RewriteReport report = after_pass(pass, sm, before);
    assert_true(report.changed);
    assert_int_equal(report.findings.items[0].pass, pass);
    assert_shape(&report.kernel, arena_printf(test_arena(), "%s%s", sm < 70 ? KEPLER : HOPPER, after));
}

static void assert_becomes(Pass pass, const char *before, const char *after) {
    for (size_t i = 0; i < COUNT_OF(before_volta); i++)
        assert_becomes_on(pass, before_volta[i], before, after);
}

static void assert_stays_on(Pass pass, int sm, const char *body) {
    RewriteReport report = after_pass(pass, sm, body);
    assert_false(report.changed);
    assert_int_equal(report.findings.count, 0);
}

static void assert_stays(Pass pass, const char *body) {
    for (size_t i = 0; i < COUNT_OF(before_volta); i++)
        assert_stays_on(pass, before_volta[i], body);
}

static void constant_arithmetic_becomes_an_operand(void **state) {
    (void)state;
    assert_becomes(PASS_FOLD, "MOV32I R4, 0x5; SHL R5, R4, 0x2; IADD R6, R0, R5; ST.E [R2], R6; EXIT;",
                   "IADD R6, R0, 0x14; ST.E [R2], R6; EXIT;");
}

static void identities_go(void **state) {
    (void)state;
    assert_becomes(PASS_FOLD,
                   "LD.E R4, [R2]; MOV R5, RZ; IADD R6, R4, R5; LOP.XOR R7, R6, R5; IMNMX R8, R7, R7, PT;"
                   "ST.E [R2+0x4], R8; EXIT;",
                   "LD.E R4, [R2]; ST.E [R2+0x4], R4; EXIT;");
}

static void constant_predicates_settle_selects_and_guards(void **state) {
    (void)state;
    assert_becomes(PASS_FOLD,
                   "LD.E R4, [R2]; MOV32I R5, 0x5; ISETP.GT.AND P0, PT, R5, 0x3, PT; SEL R6, R4, R0, P0;"
                   "@!P0 IADD R6, R6, R0; @P0 ST.E [R2+0x4], R6; @!P0 ST.E [R2], R0; EXIT;",
                   "LD.E R4, [R2]; ST.E [R2+0x4], R4; EXIT;");
}

static void move_stays_unless_every_use_takes_the_constant(void **state) {
    (void)state;
    assert_stays(PASS_FOLD, "MOV32I R4, 0x5; IADD R5, R0, R4; ST.E [R2], R4; ST.E [R2+0x4], R5; EXIT;");
}

// Adding zero changes -0, and multiplying by one a NaN.
static void floating_point_is_not_folded(void **state) {
    (void)state;
    assert_stays(PASS_FOLD, "LD.E R4, [R2]; FADD R5, R4, RZ; FMUL R6, R5, 1; ST.E [R2], R6; EXIT;");
}

static void sum_stays_for_its_carry(void **state) {
    (void)state;
    assert_stays(PASS_FOLD, "LD.E R4, [R2]; IADD R6.CC, R4, RZ; IADD.X R7, R0, RZ; ST.E.64 [R2], R6; EXIT;");
}

static void counter_of_a_loop_is_no_constant(void **state) {
    (void)state;
    const char *loop = "MOV32I R4, 0x3; top: IADD32I R4, R4, -0x1; ST.E [R2], R4;"
                       "ISETP.NE.AND P0, PT, R4, RZ, PT; @P0 BRA top; EXIT;";
    assert_stays(PASS_FOLD, loop);
    assert_stays(PASS_BRANCHES, loop);
}

#define FIVE_IS(condition) "MOV32I R4, 0x5; ISETP." condition ".AND P0, PT, R4, 0x5, PT;"

static void branch_that_is_never_taken_goes(void **state) {
    (void)state;
    assert_becomes(PASS_BRANCHES, FIVE_IS("NE") "@P0 BRA end; ST.E [R2], R0; end: EXIT;",
                   "ST.E [R2], R0; EXIT;");
    assert_becomes(PASS_BRANCHES, FIVE_IS("NE") "@P0 EXIT; ST.E [R2], R0; EXIT;", "ST.E [R2], R0; EXIT;");
    assert_becomes_on(PASS_BRANCHES, 90,
                      "MOV R4, 0x5; ISETP.NE.AND P0, PT, R4, 0x5, PT; @P0 BRA end;"
                      "STG.E desc[UR4][R2.64], R0; end: EXIT;",
                      "STG.E desc[UR4][R2.64], R0; EXIT;");
}

static void branch_that_is_always_taken_takes_the_other_side_with_it(void **state) {
    (void)state;
    assert_becomes(
        PASS_BRANCHES,
        "LD.E R5, [R2];" FIVE_IS("EQ") "@P0 BRA join; IADD R5, R5, R0; join: ST.E [R2+0x4], R5; EXIT;",
        "LD.E R5, [R2]; ST.E [R2+0x4], R5; EXIT;");
}

static void branch_to_the_next_instruction_goes(void **state) {
    (void)state;
    assert_becomes(PASS_BRANCHES,
                   "ISETP.LT.AND P0, PT, R0, 0x7, PT; @P0 BRA next; next: ST.E [R2], R0; EXIT;",
                   "ST.E [R2], R0; EXIT;");
}

static void point_of_reconvergence_stays_reachable(void **state) {
    (void)state;
    assert_stays(PASS_BRANCHES, FIVE_IS("EQ") "PBK out; @P0 BRA end; BRK; out: ST.E [R2], R0; end: EXIT;");
}

static void call_stays_reachable(void **state) {
    (void)state;
    assert_stays(PASS_BRANCHES,
                 FIVE_IS("EQ") "@P0 BRA end; CAL store; end: EXIT; store: ST.E [R2], R0; RET;");
}

static void equal_products_become_one(void **state) {
    (void)state;
    assert_becomes(PASS_GVN,
                   "LD.E R4, [R2]; IMAD R5, R4, R4, R0; ST.E [R2], R5; IMAD R6, R4, R4, R0;"
                   "ST.E [R2+0x4], R6; EXIT;",
                   "LD.E R4, [R2]; IMAD R5, R4, R4, R0; ST.E [R2], R5; ST.E [R2+0x4], R5; EXIT;");
}

static void opaque_instructions_are_equal_by_their_words(void **state) {
    (void)state;
    assert_becomes(PASS_GVN,
                   "LD.E R4, [R2]; FMUL R5, R4, R4; FMUL R6, R4, R4; FADD R7, R5, R6; ST.E [R2], R7; EXIT;",
                   "LD.E R4, [R2]; FMUL R5, R4, R4; FADD R7, R5, R5; ST.E [R2], R7; EXIT;");
    static const char *const others[] = {"FMUL.RZ R6, R4, R0", "FMUL.FTZ R6, R4, R0", "FMUL R6, R4, RZ",
                                         "FADD R6, R4, R0"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_stays(PASS_GVN,
                     arena_printf(test_arena(),
                                  "LD.E R4, [R2]; FMUL R5, R4, R0; %s; FADD R7, R5, R6; ST.E [R2], R7; EXIT;",
                                  others[i]));
}

static const char *two_loads(const char *suffix, const char *between) {
    return arena_printf(test_arena(),
                        "LDG.E%s R4, desc[UR4][R2.64]; STG.E desc[UR4][R2.64+0x4], R4; %s"
                        "LDG.E%s R5, desc[UR4][R2.64]; STG.E desc[UR4][R2.64+0x8], R5; EXIT;",
                        suffix, between, suffix);
}

static void only_read_only_loads_become_one(void **state) {
    (void)state;
    RewriteReport report = after_pass(PASS_GVN, 90, two_loads(".CONSTANT", ""));
    assert_int_equal(count_opcode(&report.kernel, OP_LDG), 1);
    assert_outcome(&report, "removed 1 instruction");
    assert_stays_on(PASS_GVN, 90, two_loads("", ""));
    assert_stays_on(PASS_GVN, 90, two_loads(".CONSTANT", "MEMBAR.SC.GPU;"));
    assert_becomes_on(PASS_GVN, 50,
                      "LDG.E.CI R4, [R2]; LDG.E.CI R5, [R2]; IADD R6, R4, R5; STG.E [R2+0x4], R6; EXIT;",
                      "LDG.E.CI R4, [R2]; IADD R6, R4, R4; STG.E [R2+0x4], R6; EXIT;");
}

static const char *before_product(const char *code) {
    return arena_printf(
        test_arena(),
        ".registers 16; LD.E R4, [R2]; ISETP.LT.AND P0, PT, R4, RZ, PT; %s; join: IMUL R6, R4, R0;"
        "ST.E [R2+0x4], R6; EXIT;",
        code);
}

static void value_is_reused_only_where_it_is_sure_to_be_there(void **state) {
    (void)state;
    assert_stays(PASS_GVN, before_product("@P0 BRA join; IMUL R5, R4, R0; ST.E [R2], R5"));
    assert_stays(PASS_GVN, before_product("@P0 IMUL R5, R4, R0; @P0 ST.E [R2], R5"));
    RewriteReport report =
        after_pass(PASS_GVN, 35, before_product("IMUL R5, R4, R0; @P0 BRA join; ST.E [R2], R5"));
    assert_int_equal(count_opcode(&report.kernel, OP_IMUL), 1);
}

static void recomputation_that_saves_a_register_stays(void **state) {
    (void)state;
    assert_stays(PASS_GVN, "IMUL R1, R0, R0; ST.E [R2], R1; LD.E R1, [R2+0x4]; LD.E R4, [R2+0x8];"
                           "IADD R1, R1, R4; ST.E [R2+0x4], R1; IMUL R1, R0, R0; ST.E [R2+0x8], R1; EXIT;");
}

static void distant_value_is_not_kept_alive(void **state) {
    (void)state;
    Text text = {.arena = test_arena()};
    text_puts(&text, "IMUL R20, R0, R0; ST.E [R2], R20; LD.E R4, [R2+0x4];");
    for (int i = 0; i < 100; i++)
        text_puts(&text, "FMUL R4, R4, R4;");
    text_puts(&text, "IMUL R5, R0, R0; IADD R5, R5, R4; ST.E [R2+0x8], R5; EXIT;");
    assert_stays(PASS_GVN, text.data);
}

static void shuffles_and_constants_are_not_numbered(void **state) {
    (void)state;
    assert_stays(PASS_GVN,
                 "SHFL.BFLY PT, R4, R0, 0x1, 0x1f; SHFL.BFLY PT, R5, R0, 0x1, 0x1f; IADD R4, R4, R5;"
                 "ST.E [R2], R4; MOV32I R6, 0x7; ST.E [R2+0x4], R6; MOV32I R7, 0x7;"
                 "ST.E [R2+0x8], R7; EXIT;");
}

static void dead_code_goes(void **state) {
    (void)state;
    const char *body = "IMUL R4, R0, R0; FMUL R5, R4, R4; ST.E [R2], R0; EXIT;";
    assert_becomes(PASS_DCE, body, "ST.E [R2], R0; EXIT;");
    RewriteReport report = after_pass(PASS_DCE, 50, body);
    assert_outcome(&report, "removed 2 instructions");
}

static void idle_reader_of_an_ordered_load_stays(void **state) {
    (void)state;
    assert_stays(PASS_DCE, "LD.E.CV R4, [R2]; LOP.AND R5, R4, R0; ST.E [R2+0x4], R0; EXIT;");
    assert_stays(PASS_DCE, "ATOM.E.ADD R4, [R2], R0; MOV R5, R4; ST.E [R2+0x4], R0; EXIT;");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constant_arithmetic_becomes_an_operand),
        cmocka_unit_test(identities_go),
        cmocka_unit_test(constant_predicates_settle_selects_and_guards),
        cmocka_unit_test(move_stays_unless_every_use_takes_the_constant),
        cmocka_unit_test(floating_point_is_not_folded),
        cmocka_unit_test(sum_stays_for_its_carry),
        cmocka_unit_test(counter_of_a_loop_is_no_constant),
        cmocka_unit_test(branch_that_is_never_taken_goes),
        cmocka_unit_test(branch_that_is_always_taken_takes_the_other_side_with_it),
        cmocka_unit_test(branch_to_the_next_instruction_goes),
        cmocka_unit_test(point_of_reconvergence_stays_reachable),
        cmocka_unit_test(call_stays_reachable),
        cmocka_unit_test(equal_products_become_one),
        cmocka_unit_test(opaque_instructions_are_equal_by_their_words),
        cmocka_unit_test(only_read_only_loads_become_one),
        cmocka_unit_test(value_is_reused_only_where_it_is_sure_to_be_there),
        cmocka_unit_test(recomputation_that_saves_a_register_stays),
        cmocka_unit_test(distant_value_is_not_kept_alive),
        cmocka_unit_test(shuffles_and_constants_are_not_numbered),
        cmocka_unit_test(dead_code_goes),
        cmocka_unit_test(idle_reader_of_an_ordered_load_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
