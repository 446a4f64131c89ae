// What the validator builds on: written bytes, counts, steering, regions, stand-ins and the driver's
// functions.
#include <math.h>

#include "encoder/parse.h"
#include "support/emulation.h"
#include "support/hardware.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/emulator/numbers.h"
#include "validator/runs/emulated_launch.h"

static DeviceMemory *memory_after(const char *text, uint64_t seed) {
    const Cubin *cubin = sass_cubin(50, text);
    EmulatedLaunch launch = {.function = cubin->functions.items, .grid = {1, 1, 1}, .block = {1, 1, 1}};
    DeviceMemory *memory = memory_create(test_arena(), seed);
    RunResult result;
    emulator_run(emulator_open(test_arena(), cubin), &launch, memory, &result);
    assert_int_equal(result.outcome, RUN_FINISHED);
    return memory;
}

static void written_bytes_are_recorded_and_compared(void **state) {
    (void)state;
    const char *copy = "LDG R0, [0x1000]; STG [0x2fc], R0; STG.U8 [0x300], R0; STG.U16 [0x10], R0; EXIT";
    MemoryRanges ranges = memory_written(test_arena(), memory_after(copy, 1));
    const MemoryRange expected[] = {{0x10, 2}, {0x2fc, 5}};
    assert_int_equal(ranges.count, 2);
    assert_memory_equal(ranges.items, expected, sizeof expected);
    uint64_t address;
    assert_false(memory_find_difference(memory_after(copy, 1), memory_after(copy, 1), &address));
    assert_true(memory_find_difference(memory_after(copy, 1), memory_after(copy, 2), &address));
    assert_true(memory_find_difference(memory_after("EXIT", 1), memory_after(copy, 1), &address));
    assert_int_equal(address, 0x10);
}

static uint32_t choose_lane_zero(void *context, const Decision *decision) {
    return decision->result == *(const bool *)context ? 1 : decision->chosen;
}

static void counts_follow_guards_and_steering_overrides_them(void **state) {
    (void)state;
    const char *text = "ISETP.LT.AND P0, PT, R0, RZ, PT; @P0 STG.E [R2], R0; EXIT";
    Emulation plain = emulate_with(50, text, (EmulatedLaunch){.block = {64}});
    ExecutionCount count = emulator_count(plain.emulator, plain.function, 0x30);
    assert_true(count.reached == 2 && count.executed == 0);
    for (int i = 0; i < 2; i++) {
        bool at_result = i;
        Emulation steered =
            emulate_with(50, text, (EmulatedLaunch){.steer = choose_lane_zero, .steer_context = &at_result});
        assert_true(steered.words[0] == 0 && steered.words[1] == 101);
        assert_int_equal(emulator_count(steered.emulator, steered.function, 0x30).executed, 1);
    }
}

static void a_region_runs_from_given_registers_to_its_stops(void **state) {
    (void)state;
    const Cubin *cubin =
        sass_cubin(75, "MOV R4, RZ; IADD3 R4, R4, 0x1, RZ; @P0 BRA out; EXIT; out: MOV R4, RZ; EXIT");
    EmulatedLaunch launch = {.function = cubin->functions.items, .grid = {1, 1, 1}, .block = {32, 1, 1}};
    EmulatedRegion region = {.start = 0x10, .stops = (uint32_t[]){0x40}, .stop_count = 1};
    static WarpRegisters before, after;
    warp_registers_randomise(&before, 5);
    after = before;
    RunResult result;
    emulator_run_region(emulator_open(test_arena(), cubin), &launch, &region, &after,
                        memory_create(test_arena(), 0), &result);
    assert_int_equal(result.outcome, RUN_FINISHED);
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        assert_int_equal(after.registers[4][lane], before.registers[4][lane] + 1);
        assert_int_equal(region.ended_at[lane], before.predicates[0] >> lane & 1 ? 0x40 : LANE_EXITED);
    }
}

static bool evaluate(int sm, const char *text, WarpRegisters *registers) {
    Instruction instruction;
    Error error;
    if (!parse_instruction(arch_find(sm), text, 0, test_parts(), &instruction, NULL, &error))
        fail_msg("%s", error.message);
    return emulator_evaluate(arch_find(sm), &instruction, registers);
}

static void one_instruction_is_evaluated_under_its_guard(void **state) {
    (void)state;
    static WarpRegisters registers = {.registers = {[1] = {0x1234abcd, 0x1234abcd}}, .predicates = {1}};
    assert_true(evaluate(30, "@P0 I2I.U32.U16 R0, R1.H1", &registers));
    assert_true(registers.registers[0][0] == 0x1234 && registers.registers[0][1] == 0);
    assert_false(evaluate(50, "LDG.E R0, [R2]", &registers));
    assert_false(evaluate(50, "EXIT", &registers));
}

static void special_functions_are_rounded_from_the_true_value(void **state) {
    (void)state;
    static const struct {
        const char *text;
        float argument, value;
    } cases[] = {{"MUFU.RCP R0, -R1", 4, -0.25F}, {"MUFU.RSQ R0, R1", 16, 0.25F},
                 {"MUFU.EX2 R0, R1", -3, 0.125F}, {"MUFU.LG2 R0, R1", 1024, 10},
                 {"MUFU.SIN R0, R1", 2.25F, 1},   {"MUFU.RCP R0, R1", 1e-40F, INFINITY}};
    static WarpRegisters registers;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        registers.registers[1][0] = float_bits(cases[i].argument);
        assert_true(evaluate(90, cases[i].text, &registers));
        assert_int_equal(registers.registers[0][0], float_bits(cases[i].value));
    }
}

static void stand_ins_depend_on_their_inputs_and_are_reported(void **state) {
    (void)state;
    const char *text = "MOV R4, RZ; MOV R5, RZ; SEL R6, RZ, 0x%d, P0; HMMA.1688.F16 R8, R4, R6, RZ; "
                       "STG.E.SYS [R2], R8; EXIT";
    Emulation tensors[3];
    for (int i = 0; i < 3; i++)
        tensors[i] = emulate(75, arena_printf(test_arena(), text, i / 2));
    assert_int_equal(tensors[0].result.ran, RAN_TENSOR);
    assert_int_equal(tensors[0].words[0], tensors[1].words[0]);
    assert_int_not_equal(tensors[0].words[0], tensors[2].words[0]);
    Emulation texture = emulate(50, "SHR R4, R0, 0x1; TLD.LZ R4, R4, 0x0, 1D, 0x1; STG.E [R2], R4; EXIT");
    assert_int_equal(texture.result.ran, RAN_TEXTURE);
    assert_true(texture.words[0] == texture.words[1] && texture.words[1] != texture.words[2]);
}

// `format`, unless it is NULL, overwrites that of the sample's printf.
static RunResult run_sample(const char *name, int sm, uint32_t input, const char *format) {
    const Sample *sample = read_samples(arena_printf(test_arena(), "samples/awkward/%s.json", name), 1).items;
    const Cubin *cubin = sample_cubin(sample, sm);
    VEC_EACH (data, &cubin->data)
        if (format && data->space == DATA_GLOBAL)
            memcpy((void *)data->initial.data, format, strlen(format) + 1);
    Emulator *emulator = emulator_open(test_arena(), cubin);
    PreparedLaunch *prepared;
    Error error;
    RunResult result;
    assert_true(launch_prepare(test_arena(), emulator, cubin, &sample->launch, &prepared, &error));
    memory_store(prepared->memory, prepared->addresses[1], &input, sizeof input);
    emulator_run(emulator, &prepared->launch, prepared->memory, &result);
    return result;
}

static void printf_and_assert_are_recorded(void **state) {
    (void)state;
    static const int architectures[] = {35, 50, 90};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        RunResult printed = run_sample("printf_call", architectures[i], 12, NULL);
        assert_string_equal((const char *)printed.output.data, "n=5 in=12\n");
        printed = run_sample("printf_call", architectures[i], 12, "%0*x.");
        assert_string_equal((const char *)printed.output.data, "0000c.");
        RunResult failed = run_sample("assert_call", architectures[i], -1, NULL);
        assert_int_equal(failed.fault, FAULT_TRAP);
        assert_non_null(strstr((const char *)failed.output.data, "assertion `in[threadIdx.x] >= 0` failed"));
    }
}

static void the_caller_picks_which_threads_run_and_in_what_order(void **state) {
    (void)state;
    const char *race = "MOV R2, RZ; STG.E [R2], R0; EXIT";
    assert_int_equal(emulate_with(50, race, (EmulatedLaunch){.block = {64}}).words[0], 63);
    assert_int_equal(
        emulate_with(50, race, (EmulatedLaunch){.block = {64}, .last_warp_first = true}).words[0], 31);
    assert_int_equal(emulate_with(50, race, (EmulatedLaunch){.block = {64}, .lone_thread = 41}).words[0], 40);
}

static void narrow_integers_are_clamped_and_packed(void **state) {
    (void)state;
    Emulation emulation = emulate(
        90, "IADD3 R4, R0, -0x10, RZ; MOV R5, 0xab; I2IP.S4.S32.SAT R4, R4, R0, R5.24; STG.E [R2], R4; EXIT");
    assert_finishes(&emulation);
    assert_int_equal(emulation.words[2], 0xab82);
    assert_int_equal(emulation.words[15], 0xabf7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_bytes_are_recorded_and_compared),
        cmocka_unit_test(counts_follow_guards_and_steering_overrides_them),
        cmocka_unit_test(a_region_runs_from_given_registers_to_its_stops),
        cmocka_unit_test(one_instruction_is_evaluated_under_its_guard),
        cmocka_unit_test(special_functions_are_rounded_from_the_true_value),
        cmocka_unit_test(stand_ins_depend_on_their_inputs_and_are_reported),
        cmocka_unit_test(printf_and_assert_are_recorded),
        cmocka_unit_test(the_caller_picks_which_threads_run_and_in_what_order),
        cmocka_unit_test(narrow_integers_are_clamped_and_packed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
