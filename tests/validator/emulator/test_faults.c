#include "support/emulation.h"
#include "support/sass.h"
#include "support/testing.h"

#define FRAME ".frame 16\nMOV R1, c[0x0][0x20]; IADD32I R1, R1, -0x10\n"

static void accesses_stay_inside_their_spaces(void **state) {
    (void)state;
    assert_faults(emulate(50, "LDG.E R4, [R2+0x184]; EXIT"), FAULT_GLOBAL_RANGE,
                  "0x10000000200 is in no buffer");
    assert_faults(emulate(50, ".shared 112\nSTS [R2], R0; EXIT"), FAULT_SHARED_RANGE,
                  "0x70 is outside the block's 112 bytes");
    assert_faults(emulate(50, FRAME "STL [R1+0x10], R0; EXIT"), FAULT_LOCAL_RANGE, "offset 16");
    assert_faults(emulate(50, FRAME "LDL.U8 R4, [R1+-0x1]; EXIT"), FAULT_LOCAL_RANGE, "offset -1");
    assert_faults(emulate(50, "MOV32I R4, 0x10000; LDC R4, c[0x3][R4]; EXIT"), FAULT_CONSTANT_RANGE,
                  "bank 3");
}

static void dynamic_shared_memory_follows_the_static(void **state) {
    (void)state;
    const char *text = ".shared 64\nSTS [R2], R0; EXIT";
    Emulation enough = emulate_with(50, text, (EmulatedLaunch){.dynamic_shared_bytes = 64});
    assert_finishes(&enough);
    assert_faults(emulate_with(50, text, (EmulatedLaunch){.dynamic_shared_bytes = 48}), FAULT_SHARED_RANGE,
                  "0x70");
}

static void accesses_are_aligned(void **state) {
    (void)state;
    assert_faults(emulate(35, "LD.E.64 R4, [R2]; EXIT"), FAULT_MISALIGNED, "not a multiple of 8");
    assert_faults(emulate(50, FRAME "STL.U16 [R1+0x1], R0; EXIT"), FAULT_MISALIGNED, "not a multiple of 2");
}

static void tolerated_faults_are_noted_and_the_run_goes_on(void **state) {
    (void)state;
    Emulation emulation =
        emulate_with(50, "LDG.E R4, [R2+0x1]; LDS R5, [0x40]; IADD R4, R4, R5; STG.E [R2], R4; EXIT",
                     (EmulatedLaunch){.tolerated = ADDRESS_FAULTS});
    assert_finishes(&emulation);
    assert_int_equal(emulation.result.tolerated, FAULT_BIT(FAULT_MISALIGNED) | FAULT_BIT(FAULT_SHARED_RANGE));
    assert_int_equal(emulation.words[0], 101U << 24);
}

static void registers_stay_below_the_declared_count(void **state) {
    (void)state;
    // Laying out raises a count that is too low, so it is lowered afterwards.
    Emulation emulation = emulate(75, "MOV R9, RZ; EXIT");
    EmulatedLaunch launch = {.function = emulation.function, .grid = {1, 1, 1}, .block = {1, 1, 1}};
    for (uint32_t count = 11; count <= 12; count++) {
        ((CubinFunction *)emulation.function)->resources.registers = count;
        emulator_run(emulation.emulator, &launch, memory_create(test_arena(), 0), &emulation.result);
        assert_int_equal(emulation.result.fault, count == 11 ? FAULT_REGISTER : FAULT_NONE);
    }
}

static void generic_addresses_reach_shared_memory_and_the_stack(void **state) {
    (void)state;
    Emulation emulation = emulate(50, ".shared 128\n" FRAME "STL [R1+0x4], R0; STS [R2], R0; MOV R5, RZ\n"
                                      "LOP.OR R4, R1, c[0x0][0x4]; LD.E R6, [R4+0x4]\n"
                                      "LOP.OR R4, R2, c[0x0][0x0]; LD.E R7, [R4]\n"
                                      "IADD R6, R6, R7; ST.E [R2], R6; EXIT");
    assert_finishes(&emulation);
    assert_int_equal(emulation.words[21], 42);
}

static void undefined_values_are_alike_in_registers_stack_and_shared_memory(void **state) {
    (void)state;
    const char *text =
        ".shared 16\n" FRAME "LDL R4, [R1]; LDS R5, [RZ]; IADD3 R4, R4, R5, R6; STG.E [R2], R4; EXIT";
    Emulation emulation = emulate_with(50, text, (EmulatedLaunch){.undefined_word = 7});
    assert_int_equal(emulation.words[0], 21);
    assert_int_equal(emulation.result.ran, RAN_UNDEFINED_STACK);
}

static void a_run_that_cannot_go_on_says_where(void **state) {
    (void)state;
    Emulation endless = emulate_with(50, "top: NOP; BRA top", (EmulatedLaunch){.step_budget = 50});
    assert_int_equal(endless.result.outcome, RUN_OUT_OF_BUDGET);
    assert_int_equal(endless.result.steps, 50);
    Emulation unmodelled = emulate(50, "GETCRSPTR R4; EXIT");
    assert_int_equal(unmodelled.result.outcome, RUN_UNSUPPORTED);
    assert_string_equal(unmodelled.result.message,
                        "0x0028 GETCRSPTR R4: the emulator does not model this instruction");
    assert_int_equal(emulate(50, "SHL.X R4, R0, 0x1; EXIT").result.outcome, RUN_UNSUPPORTED);
    assert_int_equal(emulate_with(50, "EXIT", (EmulatedLaunch){.block = {1025}}).result.outcome,
                     RUN_UNSUPPORTED);
    assert_faults(emulate(90, "BPT.TRAP 0x1; EXIT"), FAULT_TRAP, "0x0030 BPT.TRAP");
}

static void a_tolerated_trap_ends_only_its_own_threads(void **state) {
    (void)state;
#define TRAPS_BELOW(count)                                                                                   \
    "ISETP.GE.AND P0, PT, R0, " count ", PT; @P0 BRA fine; BPT.TRAP 0x1; fine: STG.E [R2], R0; EXIT"
    EmulatedLaunch launch = {.tolerated = FAULT_BIT(FAULT_TRAP)};
    Emulation emulation = emulate_with(90, TRAPS_BELOW("0x4"), launch);
    assert_finishes(&emulation);
    assert_true(emulation.words[3] == 103 && emulation.words[4] == 4);
    assert_int_not_equal(emulation.result.traps, emulate_with(90, TRAPS_BELOW("0x5"), launch).result.traps);
    assert_int_equal(emulate_with(90, TRAPS_BELOW("0x0"), launch).result.traps, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accesses_stay_inside_their_spaces),
        cmocka_unit_test(dynamic_shared_memory_follows_the_static),
        cmocka_unit_test(accesses_are_aligned),
        cmocka_unit_test(tolerated_faults_are_noted_and_the_run_goes_on),
        cmocka_unit_test(registers_stay_below_the_declared_count),
        cmocka_unit_test(generic_addresses_reach_shared_memory_and_the_stack),
        cmocka_unit_test(undefined_values_are_alike_in_registers_stack_and_shared_memory),
        cmocka_unit_test(a_run_that_cannot_go_on_says_where),
        cmocka_unit_test(a_tolerated_trap_ends_only_its_own_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
