// Validation without a launch file, on small pairs of kernels.
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"
#include "support/verdicts.h"
#include "validator/runs/made_up.h"

#define RARELY "MOV32I R8, 0x12345678; ISETP.NE.AND P0, PT, R4, R8, PT\n"
#define WITHIN_BOUNDS                                                                                        \
    "ISETP.LT.AND P0, PT, R0, c[0x0][0x150], PT; ISETP.LT.AND P0, PT, RZ, c[0x0][0x154], P0; @!P0 EXIT\n"

static void launches_reach_ordinary_edits(void **state) {
    (void)state;
    EditCoverage edits = expect(VERDICT_SAME, NULL, KERNEL(LOW_BYTE), KERNEL(LOW_BYTE_AGAIN));
    assert_true(edits.count == 1 && edits.launched == 1);
    expect(VERDICT_DIFFERENT, "behind the pointer in parameter 0", KERNEL(LOW_BYTE), KERNEL(LOW_SEVEN_BITS));
}

static void forced_branches_reach_rare_edits(void **state) {
    (void)state;
    const char *a = KERNEL(RARELY "@P0 BRA done; " LOW_BYTE);
    assert_int_equal(expect(VERDICT_SAME, NULL, a, KERNEL(RARELY "@P0 BRA done; " LOW_BYTE_AGAIN)).steered,
                     1);
    expect(VERDICT_DIFFERENT, "forced path", a, KERNEL(RARELY "@P0 BRA done; " LOW_SEVEN_BITS));
}

static void forced_predicates_reach_guarded_edits(void **state) {
    (void)state;
    const char *a = KERNEL(RARELY "@!P0 MOV R9, R4; @!P0 LOP32I.AND R5, R9, 0xff");
    assert_int_equal(expect(VERDICT_SAME, NULL, a, KERNEL(RARELY "@!P0 " LOW_BYTE)).steered, 1);
    expect(VERDICT_DIFFERENT, "forced path", a, KERNEL(RARELY "@!P0 " LOW_SEVEN_BITS));
}

#define FIVE_IS(condition) "MOV32I R8, 0x5; ISETP." condition ".AND P0, PT, R8, 0x5, PT\n"

static void code_that_a_constant_guard_rules_out_need_not_run(void **state) {
    (void)state;
    const char *a = KERNEL(LOW_BYTE "\n" FIVE_IS("EQ") "@P0 BRA done; IADD R5, R5, R0");
    expect(VERDICT_SAME, NULL, a, KERNEL(LOW_BYTE));
    expect(VERDICT_DIFFERENT, NULL, a, KERNEL(LOW_BYTE "; IADD R5, R5, R0"));
    expect(VERDICT_SAME, NULL, KERNEL(LOW_BYTE "\n" FIVE_IS("NE") "@P0 IADD R5, R5, R0"), KERNEL(LOW_BYTE));
    expect(VERDICT_UNDECIDED, "not exercised",
           KERNEL(LOW_BYTE "; IMUL R8, R4, R4; ISETP.EQ.AND P0, PT, R8, 0x2, PT; @P0 STG.E [R2], R0"),
           KERNEL(LOW_BYTE));
}

static void facts_from_earlier_blocks_raise_no_alarm(void **state) {
    (void)state;
    expect(VERDICT_SAME, NULL,
           KERNEL("SHR.U32 R9, R4, 0x18\n" RARELY "@P0 BRA done; LOP32I.AND R5, R9, 0xff"),
           KERNEL("SHR.U32 R9, R4, 0x18\n" RARELY "@P0 BRA done; MOV R5, R9"));
}

static void edited_comparisons_are_forced_in_both_or_neither(void **state) {
    (void)state;
    const char *a = KERNEL("MOV R9, R4; ISETP.LT.AND P0, PT, R9, R0, PT; SEL R5, R4, R0, P0");
    expect(VERDICT_SAME, NULL, a, KERNEL("ISETP.LT.AND P0, PT, R4, R0, PT; SEL R5, R4, R0, P0"));
    expect(VERDICT_SAME, NULL, a, KERNEL("ISETP.GE.AND P0, PT, R4, R0, PT; SEL R5, R0, R4, P0"));
    expect(VERDICT_SAME, NULL, a, KERNEL("IMNMX R5, R4, R0, PT"));
}

static void a_pair_of_ints_is_no_size_t(void **state) {
    (void)state;
    Cubin *versions[] = {sass_cubin(50, KERNEL(WITHIN_BOUNDS LOW_BYTE)),
                         sass_cubin(50, KERNEL(WITHIN_BOUNDS LOW_BYTE_AGAIN))};
    for (Side side = A; side < VERSIONS; side++) {
        versions[side]->functions.items->parameters.items[2].size = 8;
        versions[side]->functions.items->parameters.count = 3;
    }
    assert_int_equal(compare_cubins(versions[A], versions[B]).edits.launched, 1);
}

#define BEFORE_TRAP(edit)                                                                                    \
    KERNEL(RARELY "@P0 BRA done; " edit "; STG.E [R2], R5; BRA trap; trap: BPT.TRAP 0x1")

static void paths_may_end_in_a_trap(void **state) {
    (void)state;
    expect(VERDICT_SAME, NULL, KERNEL(RARELY "@P0 BRA done; BPT.TRAP 0x1"),
           KERNEL(RARELY "@P0 BRA done; [s=15] BPT.TRAP 0x1"));
    assert_int_equal(expect(VERDICT_SAME, NULL, BEFORE_TRAP(LOW_BYTE), BEFORE_TRAP(LOW_BYTE_AGAIN)).steered,
                     1);
    expect(VERDICT_DIFFERENT, "forced path", BEFORE_TRAP(LOW_BYTE), BEFORE_TRAP(LOW_SEVEN_BITS));
}

// No path through the edit can finish: the emulator lacks that register.
#define BEFORE_DEAD_END(edit)                                                                                \
    KERNEL(RARELY "@P0 BRA done; " edit "; STG.E [R2], R5; BRA end; end: S2R R5, SR_PM0")

static void regions_cover_what_no_path_can(void **state) {
    (void)state;
    const char *a = BEFORE_DEAD_END(LOW_BYTE);
    assert_int_equal(expect(VERDICT_SAME, NULL, a, BEFORE_DEAD_END(LOW_BYTE_AGAIN)).regions, 1);
    EditCoverage edits = expect(VERDICT_UNDECIDED, "not exercised", a, BEFORE_DEAD_END(LOW_SEVEN_BITS));
    assert_true(edits.count == 1 && !edits_exercised(&edits));
}

#define COUNT_DOWN(edit)                                                                                     \
    KERNEL("LOP32I.OR R8, R4, 0x10000000; SSY done\n"                                                        \
           "loop: " edit "; IADD32I R8, R8, -0x1; ISETP.NE.AND P0, PT, R8, RZ, PT; @P0 BRA loop; SYNC")

static void endless_loops_are_cut_short(void **state) {
    (void)state;
    expect(VERDICT_SAME, NULL, COUNT_DOWN(LOW_BYTE), COUNT_DOWN(LOW_BYTE_AGAIN));
    expect(VERDICT_DIFFERENT, NULL, COUNT_DOWN(LOW_BYTE), COUNT_DOWN(LOW_SEVEN_BITS));
}

static void assumed_alignment_is_caught(void **state) {
    (void)state;
    expect(VERDICT_DIFFERENT, "misaligned", KERNEL("LDG.E R8, [R6]; LDG.E R9, [R6+0x4]; IADD R5, R8, R9"),
           KERNEL("LDG.E.64 R8, [R6]; IADD R5, R8, R9"));
}

static void both_copies_of_doubled_code_are_followed(void **state) {
    (void)state;
#define BODY(edit)                                                                                           \
    "S2R R0, SR_TID.X; ISCADD R2.CC, R0, c[0x0][0x140], 0x3; IADD.X R3, RZ, c[0x0][0x144]; LDG.E R4, "       \
    "[R2]\n" RARELY "@P0 EXIT; " edit "; STG.E [R2], R5; EXIT\n"
#define DOUBLED(fast, general)                                                                               \
    ".parameters 8\nMOV R0, c[0x0][0x140]; LOP.AND.NZ P0, RZ, R0, 0x7; @P0 BRA general\n" BODY(              \
        fast) "general: " BODY(general)
    const char *a = ".parameters 8\n" BODY(LOW_BYTE);
    expect(VERDICT_SAME, NULL, a, DOUBLED(LOW_BYTE_AGAIN, LOW_BYTE_AGAIN));
    expect(VERDICT_DIFFERENT, "forced path", a, DOUBLED(LOW_SEVEN_BITS, LOW_BYTE));
    expect(VERDICT_DIFFERENT, "misaligned pointers", a, DOUBLED(LOW_BYTE, LOW_SEVEN_BITS));
}

static void ignored_aliasing_is_caught(void **state) {
    (void)state;
    expect(VERDICT_DIFFERENT, "aliased", KERNEL("STG.E [R2+0x4], R0; LDG.E R5, [R6+0x4]"),
           KERNEL("LDG.E R5, [R6+0x4]; STG.E [R2+0x4], R0"));
}

static void a_dropped_wait_is_caught(void **state) {
    (void)state;
    expect(VERDICT_DIFFERENT, "B faults", KERNEL("[s=2 wr=2] LDG.E R8, [R6+0x4]; [s=15 wait=2] MOV R5, R8"),
           KERNEL("[s=2 wr=2] LDG.E R8, [R6+0x4]; [s=15] MOV R5, R8"));
}

static void return_addresses_do_not_leak_on_forced_paths(void **state) {
    (void)state;
#define CALLER(padding)                                                                                      \
    ".parameters 8\nS2R R0, SR_TID.X; LDC.64 R2, c[0x0][0x160]; IMAD.WIDE.U32 R2, R0, 0x4, R2; MOV R9, "     \
    "RZ\n" padding "MOV R8, back; CALL.REL.NOINC callee\nback: ISETP.EQ.AND P0, PT, R0, 0x12345, PT; @P0 "   \
    "MOV R8, R0; @P0 BRA out; MOV R8, RZ; STG.E.SYS [R2], R8; EXIT\nout: " padding                           \
    "STG.E.SYS [R2], R8; EXIT\ncallee: RET.REL.NODEC R8 0x0"
    Comparison comparison =
        compare_cubins(sass_cubin(75, CALLER("")), sass_cubin(75, CALLER("MOV R6, RZ\n")));
    assert_int_equal(comparison.verdict, VERDICT_SAME);
    assert_int_equal(comparison.edits.steered, 1);
}

static void undefined_values_prove_nothing(void **state) {
    (void)state;
    expect(VERDICT_UNDECIDED, "uninitialised", KERNEL("LDL R5, [R1]"), KERNEL("MOV R5, R4"));
    expect(VERDICT_UNDECIDED, "uninitialised",
           KERNEL("LDL R8, [R1]; LOP32I.AND R8, R8, 0xff00; IADD R2, R2, R8"),
           KERNEL("IADD32I R2, R2, -0x1000"));
    expect(VERDICT_UNDECIDED, "uninitialised", KERNEL("LDL R5, [R1]; FFMA R5, R5, RZ, RZ"),
           KERNEL("MOV32I R5, 0x7fffffff"));
#define ON_RARE_PATH(load)                                                                                   \
    KERNEL("LOP.XOR R8, R4, R0; IMUL32I R8, R8, 0x9e3779b1; ISETP.NE.AND P0, PT, R8, 0x12345, PT; @P0 BRA "  \
           "done\n" load "; ISET.EQ.AND R5, R9, 0x5, PT")
    expect(VERDICT_UNDECIDED, "never wrote", ON_RARE_PATH("LDL R9, [R1]"), ON_RARE_PATH("MOV R9, 0x5"));
}

// The wrong version agrees in blocks of one warp.
static void stray_runs_do_not_count_once_one_of_them_differs(void **state) {
    (void)state;
    const char *original = KERNEL("LDL R8, [R1+0x1000]; MOV R5, R0");
    expect(VERDICT_SAME, NULL, original, KERNEL("LOP32I.AND R5, R0, 0x3ff"));
    expect(VERDICT_UNDECIDED, "not exercised", original, KERNEL("LOP32I.AND R5, R0, 0x1f"));
}

// Only the bytes 3 and 5 reach the edit. Forcing that path with any others overruns the stack.
static void arrays_of_bytes_get_small_numbers_too(void **state) {
    (void)state;
#define ON_TWO_BYTES(body)                                                                                   \
    ".parameters 8 8\n.registers 16\n.frame 16\nMOV R1, c[0x0][0x20]; IADD32I R1, R1, -0x10\n"               \
    "MOV R2, c[0x0][0x140]; MOV R3, c[0x0][0x144]; MOV R6, c[0x0][0x148]; MOV R7, c[0x0][0x14c]\n"           \
    "LDG.E.U8 R4, [R6+0x1]; LDG.E.U8 R5, [R6+0x2]; ISCADD R4, R4, R5, 0x8; IADD R8, R4, -0x305\n"            \
    "ISETP.NE.AND P0, PT, R8, RZ, PT; @P0 BRA done; ISCADD R8, R8, R1, 0x8; STL [R1], R5\n" body             \
    "\ndone: STG.E [R2], R5; EXIT"
    expect(VERDICT_SAME, NULL, ON_TWO_BYTES("LDL R5, [R8]; IADD R5, R5, 0x1"),
           ON_TWO_BYTES("IADD32I R5, R5, 0x1"));
}

static void launches_keep_to_declared_limits(void **state) {
    (void)state;
    Cubin *a = sass_cubin(50, KERNEL("MOV R5, R0"));
    Cubin *b = sass_cubin(50, KERNEL("LOP32I.AND R5, R0, 0xf"));
    assert_int_equal(compare_cubins(a, b).verdict, VERDICT_DIFFERENT);
    memcpy(b->functions.items->resources.max_threads, (uint32_t[]){16, 1, 1}, 3 * sizeof(uint32_t));
    assert_non_null(strstr(compare_cubins(a, b).detail, "launch bounds differ"));
    a->functions.items->resources = b->functions.items->resources;
    assert_int_equal(compare_cubins(a, b).verdict, VERDICT_SAME);
}

static void an_impossible_block_shape_decides_nothing(void **state) {
    (void)state;
    Cubin *a = sass_cubin(50, KERNEL(LOW_BYTE)), *b = sass_cubin(50, KERNEL(LOW_BYTE_AGAIN));
    memcpy(b->functions.items->resources.required_threads, (uint32_t[]){1U << 31, 1, 1},
           3 * sizeof(uint32_t));
    a->functions.items->resources = b->functions.items->resources;
    assert_int_equal(compare_cubins(a, b).verdict, VERDICT_UNDECIDED);
}

#define FOUR_TESTS                                                                                           \
    "LOP32I.AND R9, R4, 0x3; ISETP.EQ.AND P0, PT, R9, RZ, PT; ISETP.EQ.AND P1, PT, R9, 0x1, PT\n"            \
    "ISETP.EQ.AND P2, PT, R9, 0x2, PT; ISETP.EQ.AND P3, PT, R9, 0x3, PT\n"

static void tests_that_cover_every_value_raise_no_alarm(void **state) {
    (void)state;
    const char *a =
        KERNEL(FOUR_TESTS "@P0 MOV32I R5, 0x7; @P1 MOV32I R5, 0x7; @P2 MOV32I R5, 0x7; @P3 MOV32I R5, 0x7");
    expect(VERDICT_SAME, NULL, a, KERNEL(FOUR_TESTS "MOV32I R5, 0x7"));
    expect(VERDICT_DIFFERENT, NULL, a, KERNEL(FOUR_TESTS "@!P3 MOV32I R5, 0x7"));
}

static void guarded_moves_may_become_something_else(void **state) {
    (void)state;
    const char *a =
        KERNEL("LOP32I.AND R9, R4, 0x1; ISETP.EQ.AND P0, PT, R9, 0x2, PT; ISETP.EQ.AND P1, PT, R9, 0x3, PT\n"
               "MOV R5, R0; @P0 MOV R5, R4; @P1 MOV R5, RZ");
    expect(VERDICT_SAME, NULL, a, KERNEL("MOV R5, R0"));
}

static void votes_and_jump_tables_can_be_forced(void **state) {
    (void)state;
#define AFTER_VOTE(edit) KERNEL(RARELY "VOTE.ANY P1, P0; @!P1 " edit)
    assert_int_equal(expect(VERDICT_SAME, NULL, AFTER_VOTE(LOW_BYTE), AFTER_VOTE(LOW_BYTE_AGAIN)).steered, 1);
    expect(VERDICT_DIFFERENT, "forced path", AFTER_VOTE(LOW_BYTE), AFTER_VOTE(LOW_SEVEN_BITS));
#define BEHIND_TABLE(edit)                                                                                   \
    KERNEL(                                                                                                  \
        "IMUL32I R8, R4, 0x1234567; IADD32I R8, R8, 0x7654321; IMNMX.U32 R8, R8, 0x1, PT; SHL R8, R8, 0x2\n" \
        "LDC R8, c[0x2][R8]; BRX R8 0x0\n.targets rare, done\nrare: " edit)
    assert_int_equal(expect(VERDICT_SAME, NULL, BEHIND_TABLE(LOW_BYTE), BEHIND_TABLE(LOW_BYTE_AGAIN)).steered,
                     1);
    expect(VERDICT_DIFFERENT, "forced path", BEHIND_TABLE(LOW_BYTE), BEHIND_TABLE(LOW_SEVEN_BITS));
}

// Every lane has the same index, and B is wrong for one in 64.
static void a_special_entry_of_a_table_is_sought(void **state) {
    (void)state;
#define INDEX                                                                                                \
    "MOV R8, c[0x0][0x148]; MOV R9, c[0x0][0x14c]; LDG.E R8, [R8]; IMUL32I R8, R8, 0x1e3779b1; SHR.U32 R5, " \
    "R8, 0x1a\n"
    expect(VERDICT_DIFFERENT, NULL, KERNEL(INDEX),
           KERNEL(INDEX "ISETP.EQ.AND P0, PT, R5, 0x2b, PT; @P0 MOV R5, RZ"));
}

#define STORE_THREAD(edit)                                                                                   \
    "S2R R0, SR_TID.X; ISCADD R2.CC, R0, c[0x0][0x140], 0x2; IADD.X R3, RZ, c[0x0][0x144]; " edit            \
    "; STG.E [R2], R0; EXIT\n"
#define BEHIND_TEST(test, edit)                                                                              \
    ".parameters 8\n" test "; @P0 BRA original\n" STORE_THREAD(edit) "original: " STORE_THREAD("NOP")
#define AT_MOST(threads)                                                                                     \
    "MOV R0, c[0x0][0x8]; IMUL R0, R0, c[0x0][0xc]; IMUL R0, R0, c[0x0][0x10]; ISETP.GT.AND P0, PT, "        \
    "R0, " threads ", PT"
#define EXACTLY_24X5X2                                                                                       \
    "MOV R0, c[0x0][0x8]; MOV R2, c[0x0][0xc]; MOV R3, c[0x0][0x10]; ISETP.NE.AND P0, PT, R0, 0x18, PT\n"    \
    "ISETP.NE.OR P0, PT, R2, 0x5, P0; ISETP.NE.OR P0, PT, R3, 0x2, P0"

static void launches_find_both_sides_of_a_test_of_the_block(void **state) {
    (void)state;
    const char *a = ".parameters 8\n" STORE_THREAD("NOP");
    expect(VERDICT_SAME, NULL, a, BEHIND_TEST(AT_MOST("0x200"), "LOP32I.AND R0, R0, 0x1ff"));
    expect(VERDICT_DIFFERENT, "block 513x1x1", a, BEHIND_TEST(AT_MOST("0x201"), "LOP32I.AND R0, R0, 0x1ff"));
    expect(VERDICT_SAME, NULL, a, BEHIND_TEST(AT_MOST("0x400"), "LOP32I.AND R0, R0, 0x3ff"));
    expect(VERDICT_SAME, NULL, a, BEHIND_TEST(EXACTLY_24X5X2, "LOP32I.AND R0, R0, 0x1f"));
    expect(VERDICT_DIFFERENT, "block 24x5x2", a, BEHIND_TEST(EXACTLY_24X5X2, "LOP32I.AND R0, R0, 0xf"));
}

static void read_only_loads_are_not_aliased(void **state) {
    (void)state;
    const struct {
        int sm;
        const char *load;
        bool may_alias;
    } cases[] = {{35, "LDG.E R4, [R2]", false},
                 {50, "LDG.E.CI R4, [R2]", false},
                 {50, "LDG.E R4, [R2]", true},
                 {75, "LDG.E.SYS R4, [R2]", true},
                 {75, "LDG.E.CONSTANT.SYS R4, [R2]", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Cubin *cubin = sass_cubin(cases[i].sm, arena_printf(test_arena(), "%s; EXIT", cases[i].load));
        LaunchRecipe recipe =
            launch_recipe(test_arena(), (const Cubin *[]){cubin, cubin}, "kernel", &(ValidationOptions){0});
        assert_int_equal(recipe.may_alias, cases[i].may_alias);
    }
}

static bool differs(const Cubin *a, const Cubin *b, const char *function) {
    Validator *validator = validator_open(test_arena(), &(ValidationOptions){0});
    return cubin_pair_differs(cubin_pair_open(test_arena(), validator, a, b), function);
}

static void equal_code_may_use_other_variables(void **state) {
    (void)state;
    Bytes image = fixture_bytes(CUBIN_FIXTURE("module.sm_50.cubin"));
    const Cubin *a = opened_cubin(image), *in_code = opened_cubin(image), *in_data = opened_cubin(image);
    assert_false(differs(a, in_code, "branchy"));
    find_function(in_code, "branchy")->relocations.items->symbol_name = "other";
    assert_true(differs(a, in_code, "branchy"));
    assert_false(differs(a, in_code, "plain"));
    VEC_EACH (data, &in_data->data)
        VEC_EACH (relocation, &data->relocations)
            relocation->addend += 4 * !strcmp(relocation->symbol_name, "zeros");
    assert_true(differs(a, in_data, "indirect"));
}

static void parameters_are_told_apart_by_use(void **state) {
    (void)state;
    const Kernel *kernel = sass_kernel(
        50, KERNEL("ISETP.LT.AND P0, PT, R0, c[0x0][0x150], PT; MOV R8, c[0x0][0x154]; @P0 FMUL R5, R4, R8"));
    const ParameterUse expected[] = {USE_POINTER, USE_POINTER, USE_POINTER,
                                     USE_POINTER, USE_BOUND,   USE_FLOAT};
    const ParameterWord *words = find_parameter_uses(test_arena(), kernel);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(words[i].use, expected[i]);
    assert_int_equal(words[2].access_sizes, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_reach_ordinary_edits),
        cmocka_unit_test(forced_branches_reach_rare_edits),
        cmocka_unit_test(forced_predicates_reach_guarded_edits),
        cmocka_unit_test(code_that_a_constant_guard_rules_out_need_not_run),
        cmocka_unit_test(facts_from_earlier_blocks_raise_no_alarm),
        cmocka_unit_test(edited_comparisons_are_forced_in_both_or_neither),
        cmocka_unit_test(a_pair_of_ints_is_no_size_t),
        cmocka_unit_test(paths_may_end_in_a_trap),
        cmocka_unit_test(regions_cover_what_no_path_can),
        cmocka_unit_test(endless_loops_are_cut_short),
        cmocka_unit_test(assumed_alignment_is_caught),
        cmocka_unit_test(both_copies_of_doubled_code_are_followed),
        cmocka_unit_test(ignored_aliasing_is_caught),
        cmocka_unit_test(a_dropped_wait_is_caught),
        cmocka_unit_test(return_addresses_do_not_leak_on_forced_paths),
        cmocka_unit_test(undefined_values_prove_nothing),
        cmocka_unit_test(stray_runs_do_not_count_once_one_of_them_differs),
        cmocka_unit_test(arrays_of_bytes_get_small_numbers_too),
        cmocka_unit_test(launches_keep_to_declared_limits),
        cmocka_unit_test(an_impossible_block_shape_decides_nothing),
        cmocka_unit_test(tests_that_cover_every_value_raise_no_alarm),
        cmocka_unit_test(guarded_moves_may_become_something_else),
        cmocka_unit_test(votes_and_jump_tables_can_be_forced),
        cmocka_unit_test(a_special_entry_of_a_table_is_sought),
        cmocka_unit_test(launches_find_both_sides_of_a_test_of_the_block),
        cmocka_unit_test(read_only_loads_are_not_aliased),
        cmocka_unit_test(equal_code_may_use_other_variables),
        cmocka_unit_test(parameters_are_told_apart_by_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
