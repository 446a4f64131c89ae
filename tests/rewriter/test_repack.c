#include "base/text.h"
#include "support/passes.h"
#include "support/prologues.h"
#include "support/sass.h"
#include "support/testing.h"

static const RewritePlan repack = {.passes = 1 << PASS_REPACK};

static void assert_becomes(int sm, const char *before, const char *after) {
    RewriteReport report = rewritten(sm, before, repack);
    assert_true(report.changed);
    assert_shape(&report.kernel, after);
}

static void assert_stays(int sm, const char *text) {
    assert_false(rewritten(sm, text, repack).changed);
}

static void short4_unpacked_and_repacked_is_a_plain_copy(void **state) {
    (void)state;
    static const int architectures[] = {30, 35, 50};
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        assert_becomes(architectures[i],
                       KEPLER "LD.E.64 R6, [R2];"
                              "I2I.U32.U16 R4, R6;"
                              "I2I.U32.U16 R8, R6.H1;"
                              "I2I.U16.U16 R6, R7;"
                              "I2I.U32.U16 R5, R7.H1;"
                              "BFI R4, R8, 0x1010, R4;"
                              "BFI R5, R5, 0x1010, R6;"
                              "ST.E.64 [R2+0x8], R4; EXIT;",
                       KEPLER "LD.E.64 R6, [R2];"
                              "ST.E.64 [R2+0x8], R6; EXIT;");
}

static void chain_that_overwrites_its_source_vanishes(void **state) {
    (void)state;
    assert_becomes(50,
                   KEPLER "LDG.E R4, [R2];"
                          "SHR.U32 R5, R4, 0x10;"
                          "LOP32I.AND R4, R4, 0xffff;"
                          "XMAD.PSL.CLO R4, R5, 0x1, R4;"
                          "STG.E [R2+0x4], R4; EXIT;",
                   KEPLER "LDG.E R4, [R2];"
                          "STG.E [R2+0x4], R4; EXIT;");
}

static void swapped_halves_become_one_permute(void **state) {
    (void)state;
    assert_becomes(35,
                   KEPLER "LD.E R4, [R2];"
                          "BFE.U32 R5, R4, 0x1010;"
                          "SHL R6, R4, 0x10;"
                          "LOP.OR R7, R5, R6;"
                          "ST.E [R2], R7; EXIT;",
                   KEPLER "LD.E R4, [R2];"
                          "PRMT R7, R4, 0x1032, RZ;"
                          "ST.E [R2], R7; EXIT;");
}

static void shift_and_mask_become_one_extraction(void **state) {
    (void)state;
    assert_becomes(50,
                   KEPLER "LDG.E R4, [R2];"
                          "SHR.U32 R5, R4, 0x3;"
                          "LOP32I.AND R6, R5, 0x1f;"
                          "STG.E [R2], R6; EXIT;",
                   KEPLER "LDG.E R4, [R2];"
                          "BFE.U32 R6, R4, 0x503;"
                          "STG.E [R2], R6; EXIT;");
}

static void extension_before_a_narrow_store_goes(void **state) {
    (void)state;
    assert_becomes(90,
                   HOPPER "LDG.E R4, desc[UR4][R2.64];"
                          "IADD3 R4, R4, 0x7, RZ;"
                          "PRMT R5, R4, 0x9910, RZ;"
                          "STG.E.U16 desc[UR4][R2.64], R5; EXIT;",
                   HOPPER "LDG.E R4, desc[UR4][R2.64];"
                          "IADD3 R4, R4, 0x7, RZ;"
                          "STG.E.U16 desc[UR4][R2.64], R4; EXIT;");
}

static void only_one_of_two_equal_masks_goes(void **state) {
    (void)state;
    RewriteReport report = rewritten(90,
                                     HOPPER "LDG.E R4, desc[UR4][R2.64];"
                                            "LOP3.LUT R5, R4, 0xff, RZ, 0xc0, !PT;"
                                            "LOP3.LUT R6, R5, 0xff, RZ, 0xc0, !PT;"
                                            "STG.E desc[UR4][R2.64], R6; EXIT;",
                                     repack);
    assert_int_equal(count_opcode(&report.kernel, OP_LOP3), 1);
}

static void known_zeros_cross_blocks(void **state) {
    (void)state;
    assert_becomes(50,
                   KEPLER "LDG.E.U8 R4, [R2]; ISETP.LT.AND P0, PT, R4, 0x80, PT; @P0 BRA join;"
                          "LDG.E.U16 R4, [R2+0x2];"
                          "join: I2I.U32.U16 R4, R4;"
                          "STG.E [R2], R4; EXIT;",
                   KEPLER "LDG.E.U8 R4, [R2]; ISETP.LT.AND P0, PT, R4, 0x80, PT; @P0 BRA join;"
                          "LDG.E.U16 R4, [R2+0x2];"
                          "join: STG.E [R2], R4; EXIT;");
}

static void copy_into_a_tuple_is_coalesced(void **state) {
    (void)state;
    assert_becomes(35, KEPLER "LD.E R4, [R2]; IADD R7, R4, R0; MOV R5, R7; ST.E.64 [R2], R4; EXIT;",
                   KEPLER "LD.E R4, [R2]; IADD R5, R4, R0; ST.E.64 [R2], R4; EXIT;");
}

// The first mask seems idle because the second reads only its low byte, and the second because of the first.
static void only_one_of_two_masks_is_coalesced(void **state) {
    (void)state;
    RewriteReport report =
        rewritten(50,
                  KEPLER "LDG.E R4, [R2]; LOP32I.AND R7, R4, 0xff; LDG.E R4, [R2+0x4]; IADD R8, R4, R0;"
                         "LOP32I.AND R9, R7, 0xff; STG.E.64 [R2], R8; EXIT;",
                  repack);
    assert_int_equal(count_opcode(&report.kernel, OP_LOP32I), 1);
}

// FFMA32I has one field for its result and its addend.
static void operands_that_share_a_field_are_renamed_together(void **state) {
    (void)state;
    static const int architectures[] = {30, 35, 50};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        assert_becomes(
            architectures[i],
            KEPLER
            "LD.E R4, [R2]; LD.E R6, [R2+0x4]; MOV R5, R4; FFMA32I R5, R6, 1.5, R5; ST.E [R2], R5; EXIT;",
            KEPLER "LD.E R5, [R2]; LD.E R6, [R2+0x4]; FFMA32I R5, R6, 1.5, R5; ST.E [R2], R5; EXIT;");
        assert_stays(architectures[i],
                     KEPLER "LD.E R4, [R2]; MOV R5, R4; FFMA32I R5, R4, 1.5, R5; ST.E.64 [R2], R4; EXIT;");
    }
}

// Old compilers work out the position of a field at run time.
static void insertion_whose_position_becomes_constant_is_understood(void **state) {
    (void)state;
    assert_becomes(35,
                   KEPLER "LD.E R4, [R2]; I2I.S32.S16 R5, R4; I2I.S32.S16 R6, R4.H1; MOV32I R7, 0x10;"
                          "BFI R7, R7, 0x808, R7; BFI R8, R6, R7, R5; ST.E [R2+0x4], R8; EXIT;",
                   KEPLER "LD.E R4, [R2]; ST.E [R2+0x4], R4; EXIT;");
}

static void chain_under_one_guard_is_shortened(void **state) {
    (void)state;
    assert_becomes(50,
                   KEPLER "LDG.E.64 R4, [R2]; ISETP.LT.AND P0, PT, R4, RZ, PT; @P0 SHR.U32 R6, R4, 0x3;"
                          "@P0 LOP32I.AND R5, R6, 0x1f; STG.E [R2], R5; EXIT;",
                   KEPLER "LDG.E.64 R4, [R2]; ISETP.LT.AND P0, PT, R4, RZ, PT; @P0 BFE.U32 R5, R4, 0x503;"
                          "STG.E [R2], R5; EXIT;");
}

static void field_that_takes_two_instructions_keeps_them(void **state) {
    (void)state;
    assert_stays(90, HOPPER "LDG.E R4, desc[UR4][R2.64]; SHF.R.U32.HI R5, RZ, 0x3, R4;"
                            "LOP3.LUT R6, R5, 0x1f, RZ, 0xc0, !PT; STG.E desc[UR4][R2.64], R6; EXIT;");
}

static void mask_of_a_thread_index_goes(void **state) {
    (void)state;
    assert_becomes(35, KEPLER "LOP32I.AND R4, R0, 0xffff; ST.E [R2], R4; EXIT;",
                   KEPLER "ST.E [R2], R0; EXIT;");
}

static void value_with_no_demanded_bit_goes(void **state) {
    (void)state;
    RewriteReport report = rewritten(50,
                                     KEPLER "LDG.E R4, [R2]; FMUL R5, R4, R4; PRMT R6, R4, 0x4401, R5;"
                                            "STG.E.U16 [R2], R6; EXIT;",
                                     repack);
    assert_int_equal(count_opcode(&report.kernel, OP_FMUL), 0);
}

// The first mask relies on what the loop brings back, so the second must go on clearing those bits.
static void loop_keeps_one_of_two_masks(void **state) {
    (void)state;
    RewriteReport report =
        rewritten(50,
                  KEPLER "LDG.E.U8 R4, [R2]; MOV32I R7, 0x5;"
                         "top: LOP32I.AND R5, R4, 0xff; STG.E [R2], R5; IADD32I R6, R5, 0x77;"
                         "LOP32I.AND R4, R6, 0xff; IADD32I R7, R7, -0x1;"
                         "ISETP.NE.AND P0, PT, R7, RZ, PT; @P0 BRA top; EXIT;",
                  repack);
    assert_int_equal(count_opcode(&report.kernel, OP_LOP32I), 1);
}

static void copy_is_not_worth_a_further_register(void **state) {
    (void)state;
    assert_stays(35,
                 KEPLER "LD.E R1, [R2]; IADD R4.CC, R2, 0x4; IADD.X R3, R3, RZ; IADD R1, R1, R2; MOV R2, R4;"
                        "ST.E [R2], R1; EXIT;");
}

static unsigned moves_left_after(const char *between) {
    const char *text =
        arena_printf(test_arena(),
                     KEPLER "LD.E R4, [R2]; MOV R6, R4; MOV32I R5, 0x7; ISETP.LT.AND P0, PT, R6, RZ, PT;"
                            "@P0 BRA join; %s; MOV32I R5, 0x7; ST.E [R2+0x4], R5; join: ST.E [R2], R5; EXIT;",
                     between);
    RewriteReport report = rewritten(35, text, repack);
    return count_opcode(&report.kernel, OP_MOV32I);
}

static void number_that_the_register_holds_is_not_moved_again(void **state) {
    (void)state;
    assert_int_equal(moves_left_after("ST.E [R2+0x8], R0"), 1);
    assert_int_equal(moves_left_after("IADD R5, R4, R0; ST.E [R2+0x8], R5"), 2);
}

static void extension_stays_when_its_upper_bits_are_used(void **state) {
    (void)state;
    assert_stays(50, KEPLER "LDG.E.U16 R4, [R2]; I2I.S32.S16 R5, R4; STG.E [R2], R5; EXIT;");
}

static void saturation_is_no_extension(void **state) {
    (void)state;
    assert_stays(50, KEPLER "LDG.E R4, [R2]; I2I.U8.S32.SAT R5, R4; STG.E.U8 [R2], R5; EXIT;");
}

static void impossible_register_count_is_refused(void **state) {
    (void)state;
    Cubin *cubin = sass_cubin(50, KEPLER "LDG.E R4, [R2]; MOV R5, R4; STG.E [R2], R5; EXIT;");
    cubin->functions.items->resources.registers = 0x40000000;
    FunctionUpdate update;
    RewriteReport report;
    rewrite_function(test_arena(), cubin, cubin->functions.items, &repack, &update, &report);
    assert_false(report.changed);
    assert_non_null(strstr(report.refusal, "1073741824 registers"));
}

static void mask_stays_when_a_carry_depends_on_it(void **state) {
    (void)state;
    assert_stays(50,
                 KEPLER "LDG.E R4, [R2]; LOP32I.AND R5, R4, 0xffff; IADD R6.CC, R5, R4; IADD.X R7, RZ, RZ;"
                        "STG.E.U16 [R2], R6; STG.E [R2+0x4], R7; EXIT;");
}

static void shuffle_demands_every_bit(void **state) {
    (void)state;
    assert_stays(
        50, KEPLER
        "LDG.E R4, [R2]; LOP32I.AND R5, R4, 0xff; SHFL.BFLY PT, R6, R5, 0x1, 0x1f; STG.E.U8 [R2], R6; EXIT;");
}

static void guarded_write_is_a_select(void **state) {
    (void)state;
    assert_stays(50, KEPLER "LDG.E.64 R4, [R2]; ISETP.LT.AND P0, PT, R4, RZ, PT; @P0 LOP32I.AND R5, R5, 0xff;"
                            "I2I.U32.U16 R6, R5; STG.E [R2], R6; STG.E [R2+0x4], R5; EXIT;");
}

static void value_from_an_earlier_iteration_is_not_this_one(void **state) {
    (void)state;
    assert_stays(50, KEPLER "LDG.E R4, [R2]; MOV32I R7, 0x3;"
                            "top: MOV R5, R4; IADD R4, R4, R0; STG.E [R2], R5; STG.E [R2+0x4], R4;"
                            "IADD32I R7, R7, -0x1; ISETP.NE.AND P0, PT, R7, RZ, PT; @P0 BRA top; EXIT;");
}

static void code_with_a_hazard_is_refused(void **state) {
    (void)state;
    const Cubin *cubin =
        sass_cubin(50, KEPLER "[s=2 wr=0] LDG.E R4, [R2]; [s=6] MOV R5, R4; STG.E [R2], R5; EXIT;");
    FunctionUpdate update;
    RewriteReport report;
    rewrite_function(test_arena(), cubin, cubin->functions.items, &repack, &update, &report);
    assert_int_equal(update.code.size, 0);
    assert_non_null(strstr(report.refusal, "hazard check as it is"));
}

static void tuned_loop_is_not_disturbed_for_one_copy(void **state) {
    (void)state;
    Text text = {.arena = test_arena()};
    text_puts(&text, KEPLER "LDG.E.64 R4, [R2]; top: MOV R6, R5; FFMA R4, R4, R6, R4;");
    for (int i = 0; i < 100; i++)
        text_puts(&text, "FFMA R4, R4, R4, R4;");
    text_puts(&text,
              "IADD32I R0, R0, -0x1; ISETP.GT.AND P0, PT, R0, RZ, PT; @P0 BRA top; STG.E [R2], R4; EXIT;");
    const Cubin *cubin = sass_cubin(50, text.data);
    FunctionUpdate update;
    RewriteReport report;
    RewritePlan plan = {.passes = repack.passes, .min_gain = 0.001};
    rewrite_function(test_arena(), cubin, cubin->functions.items, &plan, &update, &report);
    assert_non_null(strstr(report.refusal, "tuned"));
    assert_true(rewritten(50, text.data, repack).changed);
    plan.forced = plan.passes;
    assert_true(rewritten(50, text.data, plan).changed);
}

// Where P0 is false, R8's low half is a leftover until the last PRMT, although both paths shift the same
// word.
static void a_leftover_is_not_the_value_that_a_guard_withheld(void **state) {
    (void)state;
    RewriteReport report = rewritten(50,
                                     KEPLER "LDG.E.64 R4, [R2];"
                                            "ISETP.GE.AND P0, PT, R5, RZ, PT;"
                                            "@P0 SHR.U32 R8, R4, 0x8;"
                                            "PRMT R8, R8, 0x5410, R5;"
                                            "@!P0 SHR.U32 R9, R4, 0x8;"
                                            "@!P0 PRMT R8, R9, 0x7610, R8;"
                                            "STG.E [R2+0x8], R8; EXIT;",
                                     repack);
    unsigned under_negation = 0;
    VEC_EACH (instruction, &report.kernel.code)
        under_negation += instruction->guard_negated;
    assert_true(under_negation);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short4_unpacked_and_repacked_is_a_plain_copy),
        cmocka_unit_test(chain_that_overwrites_its_source_vanishes),
        cmocka_unit_test(swapped_halves_become_one_permute),
        cmocka_unit_test(shift_and_mask_become_one_extraction),
        cmocka_unit_test(extension_before_a_narrow_store_goes),
        cmocka_unit_test(only_one_of_two_equal_masks_goes),
        cmocka_unit_test(known_zeros_cross_blocks),
        cmocka_unit_test(copy_into_a_tuple_is_coalesced),
        cmocka_unit_test(operands_that_share_a_field_are_renamed_together),
        cmocka_unit_test(only_one_of_two_masks_is_coalesced),
        cmocka_unit_test(insertion_whose_position_becomes_constant_is_understood),
        cmocka_unit_test(chain_under_one_guard_is_shortened),
        cmocka_unit_test(field_that_takes_two_instructions_keeps_them),
        cmocka_unit_test(mask_of_a_thread_index_goes),
        cmocka_unit_test(value_with_no_demanded_bit_goes),
        cmocka_unit_test(loop_keeps_one_of_two_masks),
        cmocka_unit_test(copy_is_not_worth_a_further_register),
        cmocka_unit_test(number_that_the_register_holds_is_not_moved_again),
        cmocka_unit_test(extension_stays_when_its_upper_bits_are_used),
        cmocka_unit_test(saturation_is_no_extension),
        cmocka_unit_test(tuned_loop_is_not_disturbed_for_one_copy),
        cmocka_unit_test(code_with_a_hazard_is_refused),
        cmocka_unit_test(impossible_register_count_is_refused),
        cmocka_unit_test(mask_stays_when_a_carry_depends_on_it),
        cmocka_unit_test(shuffle_demands_every_bit),
        cmocka_unit_test(guarded_write_is_a_select),
        cmocka_unit_test(a_leftover_is_not_the_value_that_a_guard_withheld),
        cmocka_unit_test(value_from_an_earlier_iteration_is_not_this_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
