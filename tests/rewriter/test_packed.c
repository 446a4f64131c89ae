// `test_packed COUNT` tries more random kernels.
#include <stdlib.h>

#include "base/random.h"
#include "support/passes.h"
#include "support/sass.h"
#include "support/testing.h"

static unsigned long random_kernels = 40;

// Loads two words into R4 and R5, runs the body with R9 free to count in, and stores R6.
static const char *kernel_around(int sm, const char *body) {
    const char *volta =
        "S2R R0, SR_TID.X; MOV R2, c[0x0][0x160]; MOV R3, c[0x0][0x164]; IMAD.WIDE R2, R0, 0x10, R2\n"
        "LDG.E.64.SYS R4, [R2]; MOV R9, 0x3; ISETP.LT.AND P0, PT, R4, R5, PT\n"
        "%s\nSTG.E.SYS [R2+0x8], R6; EXIT";
    const char *older =
        "S2R R0, SR_TID.X; ISCADD R2.CC, R0, c[0x0][0x140], 0x4; IADD.X R3, RZ, c[0x0][0x144]\n"
        "LD.E.64 R4, [R2]; MOV32I R9, 0x3; ISETP.LT.AND P0, PT, R4, R5, PT\n"
        "%s\nST.E [R2+0x8], R6; EXIT";
    return arena_printf(test_arena(), ".registers 32\n.parameters 8\n%s",
                        arena_printf(test_arena(), sm >= 70 ? volta : older, body));
}

// The rewritten code, which the emulator has found to give the same results.
static const char *packed(int sm, const char *body) {
    RewriteReport report = rewritten(sm, kernel_around(sm, body), (RewritePlan){.passes = 1 << PASS_PACKED});
    return report.changed ? sass_text(&report.kernel) : NULL;
}

static unsigned occurrences(const char *text, const char *word) {
    assert_non_null(text);
    unsigned count = 0;
    while ((text = strstr(text, word)))
        count++, text++;
    return count;
}

// Unpacks the bytes of R4 into R10 to R13 and those of R5 into R14 to R17, applies `step` to each pair with A
// and B standing for their numbers, perhaps in a loop, and packs the results from R10 to R13.
static const char *bytewise(const char *step, const char *loop_end) {
    Arena *arena = test_arena();
    const char *body = "";
    for (unsigned lane = 0; lane < 8; lane++)
        body = arena_printf(arena, "%sPRMT R%u, R%u, 0x777%u, RZ\n", body, 10 + lane, 4 + lane / 4, lane % 4);
    body = arena_printf(arena, "%stop:\n", body);
    for (unsigned lane = 0; lane < 4; lane++) {
        char *line = arena_printf(arena, "%s\n", step);
        for (char *at = line; (at = strstr(at, "R1")); at++)
            if (at[2] == 'A' || at[2] == 'B')
                at[2] = (char)('0' + lane + 4 * (at[2] - 'A'));
        body = arena_printf(arena, "%s%s", body, line);
    }
    return arena_printf(arena,
                        "%s%s\nPRMT R6, R10, 0x40, R11; PRMT R7, R12, 0x40, R13; PRMT R6, R6, 0x5410, R7",
                        body, loop_end);
}

#define VOLTA_LOOP "IADD3 R9, R9, -0x1, RZ; ISETP.NE.AND P1, PT, R9, RZ, PT; @P1 BRA top"
#define OLDER_LOOP "IADD32I R9, R9, -0x1; ISETP.NE.AND P1, PT, R9, RZ, PT; @P1 BRA top"

static void bytes_are_averaged_and_added_in_their_word(void **state) {
    (void)state;
    static const struct {
        int sm;
        const char *step, *loop_end;
    } cases[] = {
        {75, "IADD3 R1A, R1A, R1B, RZ; SHF.R.U32.HI R1A, RZ, 0x1, R1A", ""},
        {75, "IADD3 R1A, R1A, 0x1, R1B; SHF.R.U32.HI R1A, RZ, 0x1, R1A", ""},
        {75, "IADD3 R1A, R1B, R1A, RZ", ""},
        {75,
         "LOP3.LUT R1A, R1A, 0xff, RZ, 0xc0, !PT; IADD3 R1A, R1A, R1B, RZ; SHF.R.U32.HI R1A, RZ, 0x1, R1A",
         VOLTA_LOOP},
        {35, "LOP32I.AND R1A, R1A, 0xff; IADD R1A, R1A, R1B; SHR.U32 R1A, R1A, 0x1", OLDER_LOOP},
        {50, "LOP32I.AND R1A, R1A, 0xff; IADD R1A, R1A, R1B; SHR.U32 R1A, R1A, 0x1", OLDER_LOOP},
        {50, "IADD3 R1A, R1A, 0x1, R1B; SHR.U32 R1A, R1A, 0x1", ""},
        {50, "@P0 IADD R1A, R1A, R1B", ""},
        {30, "IADD R1A, R1A, R1B", ""},
        {30, "SEL R1A, R1A, R1B, !P0", ""},
        {75, "@P0 MOV R1A, R1B", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(occurrences(packed(cases[i].sm, bytewise(cases[i].step, cases[i].loop_end)), "PRMT"),
                         0);
}

static void random_lanes_keep_their_results(void **state) {
    (void)state;
    static const char *const guards[] = {"", "", "@P0 ", "@!P0 "};
    // Each may have a guard, and then one instruction more under the same guard.
    static const char *const steps[][2] = {
        {"IADD R1A, R1A, R1B", NULL},
        {"IADD R1A, R1B, R1A", "LOP32I.AND R1A, R1A, 0xff"},
        {"IADD R1A, R1A, R1B", "SHR.U32 R1A, R1A, 0x1"},
        {"IADD R1B, R1A, R1B", "BFE.U32 R1B, R1B, 0x801"},
        {"SEL R1A, R1A, R1B, P0", NULL},
        {"SEL R1B, R1A, RZ, !P0", NULL},
        {"MOV R1A, R1B", NULL},
        {"MOV32I R1B, 0x81", NULL},
    };
    unsigned long changed = 0;
    for (uint64_t seed = 0; seed < random_kernels; seed++) {
        ArenaMark mark = arena_mark(test_arena());
        Random random = {seed};
        const char *body = "";
        for (unsigned count = 1 + random_below(&random, 4); count > 0; count--) {
            const char *guard = guards[random_below(&random, COUNT_OF(guards))];
            const char *const *step = steps[random_below(&random, COUNT_OF(steps))];
            for (unsigned i = 0; i < 2 && step[i]; i++)
                body = arena_printf(test_arena(), "%s%s%s;", body, guard, step[i]);
        }
        changed += packed(seed % 2 ? 35 : 50, bytewise(body, seed % 3 ? "" : OLDER_LOOP)) != NULL;
        arena_rewind(test_arena(), mark);
    }
    assert_true(changed >= random_kernels / 3);
}

static void lanes_that_differ_or_may_carry_are_left_alone(void **state) {
    (void)state;
    // The ninth bit of a lane is not known to be clear.
    assert_null(packed(
        75,
        bytewise("IADD3 R1A, R1A, R1B, RZ; IADD3 R1A, R1A, R1B, RZ; SHF.R.U32.HI R1A, RZ, 0x1, R1A", "")));
    assert_null(packed(75, bytewise("IADD3 R1A, R1A, R1B, RZ; SHF.R.U32.HI R1A, RZ, 0x2, R1A", "")));
    assert_null(packed(75, bytewise("IADD3 R1A, R1A, -R1B, RZ", "")));
    assert_null(packed(75, bytewise("ISETP.LT.AND P2, PT, R1A, R1B, PT; SEL R1A, R1A, R1B, P2", "")));
}

static void lanes_that_are_needed_anyway_are_left_alone(void **state) {
    (void)state;
    assert_null(packed(35, bytewise("IADD R1A, R1A, R1B; ST.E [R2+0xc], R1A", "")));
    assert_null(packed(50, bytewise("IADD R1A, R1A, R1B; ST.E [R2+0xc], R1A", "")));
}

static void halves_that_were_chosen_in_two_ways_become_one_select(void **state) {
    (void)state;
    const char *text =
        packed(75, "PRMT R7, RZ, 0x7610, R4; SEL R6, R4, R5, !P0; @P0 PRMT R7, R7, 0x7610, R5\n"
                   "PRMT R6, R6, 0x7610, R7");
    assert_non_null(strstr(text, ", R5, R4, P0;\nSTG"));
    assert_int_equal(occurrences(text, "PRMT"), 0);
}

// Any two halves are a shuffle, so at each step the search may go on or stop, and must not try every way.
static void a_long_chain_of_halves_is_searched_only_so_far(void **state) {
    (void)state;
    const char *body = "MOV R10, R4; SHR.U32 R11, R5, 0x10; MOV R12, R5; SHR.U32 R13, R4, 0x10;";
    for (unsigned i = 0; i < 200; i++)
        body = arena_printf(
            test_arena(), "%sIADD R12, R12, R10; IADD R13, R13, R11; IADD R10, R10, R12; IADD R11, R11, R13;",
            body);
    // Two sums of halves are shorter than one of the whole word.
    assert_null(packed(35, arena_printf(test_arena(), "%sPRMT R6, R10, 0x5410, R11", body)));
}

static void a_conversion_picks_its_own_field(void **state) {
    (void)state;
    assert_non_null(strstr(packed(75, "SHF.R.U32.HI R7, RZ, 0x10, R4; I2F.S8 R6, R7"), "I2F.S8 R6, R4.B2;"));
    assert_non_null(strstr(packed(35, "SHR R7, R4, 0x10; I2F.F32.S32 R6, R7"), "I2F.F32.S16 R6, R4.H1;"));
    assert_non_null(
        strstr(packed(50, "SHR.U32 R7, R4, 0x18; I2F.F32.S32.RM R6, R7"), "I2F.F32.U8 R6, R4.B3;"));
    assert_null(packed(50, "SHR.U32 R7, R4, 0x4; I2F.F32.S32.RM R6, R7"));
    assert_null(packed(35, "SHR R7, R4, 0x10; I2F.F32.U32 R6, R7"));
    assert_null(packed(35, "BFE.U32 R7, R4, 0x804; I2F.F32.U32 R6, R7"));
    assert_null(packed(35, "SHR R7, R4, 0x18; I2F.F16.S32 R6, R7"));
}

static void only_a_loop_that_is_bound_by_conversions_moves_some_of_them(void **state) {
    (void)state;
    const char *four = "I2F.S8 R10, R4; I2F.U8 R11, R4.B1; I2F.S16 R12, R4.H1; I2F.S8 R13, R5.B3\n"
                       "FADD R6, R10, R11; FFMA R6, R12, R13, R6; IADD3 R4, R4, R6, RZ\n";
    assert_null(packed(75, four));
    const char *text = packed(75, arena_printf(test_arena(), "top: %s" VOLTA_LOOP, four));
    assert_int_equal(occurrences(text, "I2F"), 1);
    assert_int_equal(occurrences(text, "-12582912"), 3);
}

// Reads one of R10 to R13, or leaves R5, by bits 9 and up of R4.
static const char *lookup(int sm, unsigned mask, unsigned moves, const char *after) {
    const char *body =
        arena_printf(test_arena(),
                     sm >= 70 ? "SHF.R.U32.HI R7, RZ, 0x7, R4; LOP3.LUT R7, R7, %#x, RZ, 0xc0, !PT"
                              : "SHR.U32 R7, R4, 0x7; LOP32I.AND R7, R7, %#x",
                     mask);
    body = arena_printf(
        test_arena(),
        "%s\nFADD R10, R4, R5; FMUL R11, R4, R5; FMUL R12, R4, R4; FADD R13, R5, R5; MOV R6, R5", body);
    for (unsigned place = 0; place < moves; place++)
        body = arena_printf(test_arena(), "%s\nISETP.EQ.AND P%u, PT, R7, %#x, PT; @P%u MOV R6, R1%u", body,
                            1 + place % 5, 4 * place, 1 + place % 5, place % 4);
    return arena_printf(test_arena(), "%s\n%s", body, after);
}

static void a_chain_of_tests_becomes_a_tree(void **state) {
    (void)state;
    static const int architectures[] = {30, 35, 50, 75};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        int sm = architectures[i];
        assert_int_equal(occurrences(packed(sm, lookup(sm, 0xc, 4, "")), "ISETP"), 0);
        assert_int_equal(occurrences(packed(sm, lookup(sm, 0x1c, 7, "")), "ISETP"), 0);
        // P0 and P2 live across the tree, which must leave them alone.
        assert_int_equal(
            occurrences(packed(sm, lookup(sm, 0x1c, 8, "@P0 MOV R6, RZ; @P2 FADD R6, R6, R6")), "R2P"), 1);
        // With five such predicates, too few are left for the index's three bits.
        assert_null(packed(sm, lookup(sm, 0x1c, 8,
                                      "@P0 MOV R6, RZ; @P1 FADD R6, R6, R6; @P2 FADD R6, R6, R4\n"
                                      "@P4 FMUL R6, R6, R6; @P5 FADD R6, R6, R5")));
        assert_null(packed(sm, lookup(sm, 0x1c, 4, "")));
        assert_null(packed(sm, lookup(sm, 0xfc, 8, "")));
    }
}

int main(int argc, char **argv) {
    random_kernels = argc > 1 ? strtoul(argv[1], NULL, 0) : random_kernels;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_averaged_and_added_in_their_word),
        cmocka_unit_test(random_lanes_keep_their_results),
        cmocka_unit_test(lanes_that_differ_or_may_carry_are_left_alone),
        cmocka_unit_test(lanes_that_are_needed_anyway_are_left_alone),
        cmocka_unit_test(halves_that_were_chosen_in_two_ways_become_one_select),
        cmocka_unit_test(a_chain_of_tests_becomes_a_tree),
        cmocka_unit_test(a_long_chain_of_halves_is_searched_only_so_far),
        cmocka_unit_test(a_conversion_picks_its_own_field),
        cmocka_unit_test(only_a_loop_that_is_bound_by_conversions_moves_some_of_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
