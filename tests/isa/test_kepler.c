#include "base/bytes.h"
#include "isa/kepler_cases.h"
#include "support/testing.h"
#include "support/word_cases.h"

static void shared_forms_round_trip(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kepler_cases); i++) {
        Word word = {.low = kepler_cases[i].sm_35};
        assert_word(35, word, kepler_cases[i].text, kepler_cases[i].roles);
        assert_mutants_encode(35, word, 2000);
    }
}

static void forms_of_sm_35_alone_round_trip(void **state) {
    (void)state;
    static const struct {
        uint64_t word;
        const char *text, *roles;
    } cases[] = {
        {0xc7e82600029c2011, "SHF.R.W.U64.HI R4, R8, 0x5, R9", "R4 <- R8 R9"},
        {0xe4400000129cd422, "FCHK.DIVIDE P1, R53, R37", "P1 <- R37 R53"},
        {0x6002908e7f9c1809, "LDG.E.64.P R2, [R6]", "R2 R3 <- R6 R7"},
        {0x700000047f9c180a, "LDG.CG.U8 R2, [R6]", "R2 <- R6"},
        {0xe4c03c001f9c03fa, "MOV R254, R63", "R254 <- R63"},
        {0x6003108e7f9c0809, "TEX.LZ.P R2, R2, 0x6, 2D, 0x3", "R2 R3 <- R2 R3"}, // next to an LDG
        {0xe4c00400061c0012, "MOV R4, R12, 0x1", "R4 <- R4 R12"},
        {0x7fc01278001c1c02, "FSWZ.1111.NDV R0, R7, R0, ZPZPPPPP", "R0 <- R0 R7"},
        {0x1b800000001c0000, "SAM", "<-"},
        {0x1c000000001c0000, "RAM", "<-"},
        {0x09cbfcce201c0015, "VADD.UD.S8.U16 R5, R0.B1, -0x9c40, RZ", "R5 <- R0"},
        {0xe5600c00001c1412, "F2F.F16.F16.PASS.SAT R4, R0", "R4 <- R0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_word(37, (Word){.low = cases[i].word}, cases[i].text, cases[i].roles);
}

static void words_without_a_known_meaning_are_unknown(void **state) {
    (void)state;
    static const uint64_t words[] = {
        0xe6000000061c3c12, // I2I.U64.U64
        0xe0800000861c2012, // IADD with a stray bit
        0x60000000061c2011, // TEX of no channel
        0x76000104061c2012, // TXD in three dimensions
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_unknown_word(35, (Word){.low = words[i]});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_forms_round_trip),
        cmocka_unit_test(forms_of_sm_35_alone_round_trip),
        cmocka_unit_test(words_without_a_known_meaning_are_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
