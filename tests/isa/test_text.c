// What the parser accepts beyond the printer's own text, what it says about the rest, and floats.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/random.h"
#include "decoder/print.h"
#include "encoder/encode.h"
#include "encoder/parse.h"
#include "isa/effects.h"
#include "isa/float_text.h"
#include "support/sass.h"
#include "support/testing.h"

static Instruction parsed(int sm, const char *text) {
    Instruction instruction;
    Error error;
    if (!parse_instruction(arch_find(sm), text, 0, test_parts(), &instruction, NULL, &error))
        fail_msg("%s: %s", text, error.message);
    return instruction;
}

static void assert_prints(int sm, const Instruction *instruction, bool show_hidden, const char *expected) {
    char text[MAX_INSTRUCTION_TEXT];
    print_instruction(arch_find(sm), instruction, &(PrintOptions){.show_hidden = show_hidden}, text);
    assert_string_equal(text, expected);
}

static void errors_name_the_fault_and_its_column(void **state) {
    (void)state;
    static const struct {
        int sm;
        const char *text;
        size_t column;
        const char *message;
    } cases[] = {
        {90, "", 0, "expected an instruction"},
        {90, "  FOO R1", 2, "sm_90 has no instruction 'FOO'"},
        {70, "UMOV UR4, 0x1", 0, "sm_70 has no instruction 'UMOV'"},
        {90, "@Q0 NOP", 0, "'@Q0' is not a guard"},
        {90, "@UP0 MOV R1, R2", 5, "'MOV' has modifiers or a guard that MOV does not take"},
        {50, "MOV.WIDE R4, R3", 0, "'MOV.WIDE' has modifiers or a guard that MOV does not take"},
        {90, "MOV R4, R300", 8, "MOV does not take 'R300' here"},
        {90, "MOV R0x10, R1", 4, "MOV does not take 'R0x10' here"},
        {90, "MOV R1, -0xffffffff", 8, "MOV does not take '-0xffffffff' here"},
        {30, "MOV R70, R1", 4, "MOV does not take 'R70' here"},
        {90, "IADD3 R4, R8, |R9|, RZ", 14, "IADD3 does not take '|R9|' here"},
        {90, "LDS R4, [R8+0x1000000]", 8, "LDS does not take '[R8+0x1000000]' here"},
        {90, "FADD R0, R1, 1.2.3", 13, "FADD does not take '1.2.3' here"},
        {90, "NOP R0", 4, "NOP does not take 'R0' here"},
        {90, "IADD3 R4, R8, R9", 0, "IADD3 needs more operands, or these do not go together"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Instruction instruction;
        size_t column;
        Error error;
        assert_false(parse_instruction(arch_find(cases[i].sm), cases[i].text, 0, test_parts(), &instruction,
                                       &column, &error));
        assert_string_equal(error.message, cases[i].message);
        assert_int_equal(column, cases[i].column);
    }
}

static void other_spellings_give_nvidias(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"IMAD.U32 R4, RZ, RZ, R8", "IMAD.MOV.U32 R4, RZ, RZ, R8"},
        {"IMAD.MOV R4, R8, R9, R10", "IMAD R4, R8, R9, R10"},
        {"\tMOV  R4 ,c[0x0] [40] ; // rest", "MOV R4, c[0x0][0x28]"},
        {"LDS.32 R4, [R8 - 0x4]", "LDS R4, [R8+-0x4]"},
        {"FADD.RN R0, R1, 0.1", "FADD R0, R1, 0.10000000149011611938"},
        {"@PT IADD3 R0, PT, PT, R1, 0xffffffff, RZ", "IADD3 R0, R1, -0x1, RZ"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Instruction instruction = parsed(90, cases[i][0]);
        assert_prints(90, &instruction, false, cases[i][1]);
    }
}

static void the_full_text_has_what_nvidias_lacks(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"LDG.E R4, hdesc[UR6][R8.64]", "LDG.E R4, [R8.64]"},
        {"IADD3 R0, PT, P1, R1, R2, R3", "IADD3 R0, P1, R1, R2, R3"},
        {"LDS.HINT5 R4, [R8]", "LDS R4, [R8]"},
        {"FMUL R0, R1, 0x7fc00001", "FMUL R0, R1, +QNAN "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Instruction instruction = parsed(80, cases[i][0]);
        assert_prints(80, &instruction, true, cases[i][0]);
        assert_prints(80, &instruction, false, cases[i][1]);
    }
}

static void edited_operands_find_their_form(void **state) {
    (void)state;
    const Arch *arch = arch_find(90);
    Instruction instruction = parsed(90, "IMAD R4, R8, R9, R10");
    Parts *parts = own_parts(&instruction, test_parts());
    parts->operands[3] = parsed(90, "MOV R0, 0x1").operands[1];
    assert_true(reselect_form(arch, parts, &instruction));
    assert_prints(90, &instruction, false, "IMAD.IADD R4, R8, 0x1, R10");

    const Form *before = instruction.form;
    parts->operands[4] = instruction.operands[3];
    assert_false(reselect_form(arch, parts, &instruction)); // no form has two immediates
    assert_ptr_equal(instruction.form, before);
}

static void a_yielding_instruction_loses_its_reuse_flags(void **state) {
    (void)state;
    Instruction instruction = parsed(90, "FMUL R0, R1.reuse, R2");
    Word word;
    assert_true(encode_instruction(arch_find(90), &instruction, 0, &word));
    assert_int_equal(word_bits(word, REUSE_START, 4), 1);
    instruction.control.no_yield = 0;
    assert_true(encode_instruction(arch_find(90), &instruction, 0, &word));
    assert_int_equal(word_bits(word, REUSE_START, 4), 0);
}

static void floats_print_as_the_c_library_does_and_read_back(void **state) {
    (void)state;
    Random random = {1};
    for (int i = 0; i < 50000; i++) {
        uint32_t bits = (uint32_t)random_next(&random) & UINT32_MAX << random_below(&random, 24), back;
        float value;
        memcpy(&value, &bits, sizeof value);
        if (!isfinite(value) || value == 0)
            continue;
        char text[MAX_FLOAT_TEXT], expected[MAX_FLOAT_TEXT];
        snprintf(expected, sizeof expected, fabsf(value) >= 1e9F ? "%.20e" : "%.20g", value);
        assert_int_equal(float_to_text(OPERAND_F32, bits, text), strlen(expected));
        assert_string_equal(text, expected);
        assert_true(float_from_text(OPERAND_F32, text, &back));
        assert_int_equal(back, bits);
    }
}

static bool text_has_unknown_effects(int sm, const char *text) {
    Instruction instruction;
    assert_true(parse_instruction(arch_find(sm), text, 8, test_parts(), &instruction, NULL, &(Error){0}));
    return has_unknown_effects(&instruction);
}

static void texture_gradients_by_quads_have_unknown_effects(void **state) {
    (void)state;
    static const int architectures[] = {35, 50, 70};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        int sm = architectures[i];
        assert_false(text_has_unknown_effects(sm, "MOV R2, R3"));
        assert_true(text_has_unknown_effects(sm, "MOV R2, R3, 0x4"));
        assert_true(text_has_unknown_effects(sm, sm < 70 ? "SAM" : "BMOV.32.PQUAD MACTIVE, B15"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_fault_and_its_column),
        cmocka_unit_test(other_spellings_give_nvidias),
        cmocka_unit_test(the_full_text_has_what_nvidias_lacks),
        cmocka_unit_test(edited_operands_find_their_form),
        cmocka_unit_test(a_yielding_instruction_loses_its_reuse_flags),
        cmocka_unit_test(floats_print_as_the_c_library_does_and_read_back),
        cmocka_unit_test(texture_gradients_by_quads_have_unknown_effects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
