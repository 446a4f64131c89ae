#include "base/bytes.h"
#include "encoder/parse.h"
#include "isa/kepler_cases.h"
#include "support/sass.h"
#include "support/testing.h"
#include "support/word_cases.h"

static void forms_shared_with_sm_35_round_trip(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kepler_cases); i++)
        assert_word(30, (Word){.low = kepler_cases[i].sm_30}, kepler_cases[i].text, kepler_cases[i].roles);
}

static void mutants_encode(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kepler_cases); i++)
        assert_mutants_encode(30, (Word){.low = kepler_cases[i].sm_30}, 2000);
    assert_mutants_encode(30, (Word){.low = 0x40000000000fdde4}, 100); // NOP with RZ in its unused field
}

static void what_sm_30_cannot_hold_does_not_assemble(void **state) {
    (void)state;
    static const char *const texts[] = {
        "MOV R63, R0",       "SHF.L R4, R8, 0x5, R9",       "LDG.E R2, [R6]",
        "IADD R0, -R1, -R2", "ATOM.E.CAS R0, [R2], R4, R6",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Instruction instruction;
        Error error;
        if (parse_instruction(arch_find(30), texts[i], 8, test_parts(), &instruction, NULL, &error))
            fail_msg("accepted %s", texts[i]);
    }
}

static void forms_of_sm_20_alone_are_unknown(void **state) {
    (void)state;
    assert_unknown_word(30, (Word){.low = 0x50ee0000ffffdc04}); // a barrier with a result
    assert_unknown_word(30, (Word){.low = 0x2800000004001dec}); // bit 3 marks a 32-bit instruction
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forms_shared_with_sm_35_round_trip),
        cmocka_unit_test(mutants_encode),
        cmocka_unit_test(what_sm_30_cannot_hold_does_not_assemble),
        cmocka_unit_test(forms_of_sm_20_alone_are_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
