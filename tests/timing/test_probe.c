// The timing probe runs on GPUs that no test has, so its own instructions must be right there.
#include "program/read.h"
#include "support/probe_code.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/emulator/emulator.h"
#include "validator/hazards/check.h"

enum { COLUMN_STEP = 3, ROUNDS = 4, MEMORY_BYTES = 1 << 16 };

static const int sms[] = {50, 61, 70, 75, 80, 86, 89, 90, 100, 120};

static Cubin cubin_of(const Pair *pair) {
    uint32_t exit_offset;
    Cubin cubin;
    cubin_open_raw(test_arena(), probe_kernel(test_arena(), pair, 1, &exit_offset), pair->arch->sm, &cubin);
    return cubin;
}

static void assert_no_hazard(const Pair *pair) {
    Arena *arena = test_arena();
    Cubin cubin = cubin_of(pair);
    Kernel kernel;
    Cfg cfg;
    Error error;
    if (!kernel_read(arena, pair->arch, cubin.functions.items, &kernel, &error) ||
        !cfg_build(arena, &kernel, &cfg, &error))
        fail_msg("%s", error.message);
    Hazards hazards = hazard_check(arena, &kernel, &cfg);
    if (hazards.count)
        fail_msg("sm_%d, %s: %s", pair->arch->sm, pair->texts[1], hazards.items[0].message);
}

static void the_probe_keeps_the_rules_on_every_architecture(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sms); i++) {
        PairTables tables = pair_tables(test_arena(), arch_find(sms[i]));
        const PairTable *unrelated = &tables.items[tables.count - 1];
        for (size_t column = unrelated->columns.count - 1; column < unrelated->columns.count;
             column -= COLUMN_STEP) {
            ArenaMark mark = arena_mark(test_arena());
            Pair pair;
            assert_true(pair_build(test_arena(), unrelated, 1, column, &pair));
            assert_no_hazard(&pair);
            arena_rewind(test_arena(), mark);
        }
    }
}

static void emulate_pair(const Pair *pair, Failures failures) {
    Cubin cubin = cubin_of(pair);
    cubin.functions.items->resources =
        (Resources){.registers = PROBE_REGISTERS, .frame_bytes = PROBE_FRAME, .shared_bytes = PROBE_SHARED};
    const uint64_t parameters[] = {EMULATOR_FIRST_ADDRESS, EMULATOR_FIRST_ADDRESS + MEMORY_BYTES, ROUNDS, 0};
    EmulatedLaunch launch = {cubin.functions.items,
                             {1, 1, 1},
                             {WARP_LANES, 1, 1},
                             .parameters = {(const uint8_t *)parameters, sizeof parameters},
                             .step_budget = 1 << 20};
    DeviceMemory *memory = memory_create(test_arena(), 0);
    memory_add_buffer(memory, parameters[0], sizeof(Failures));
    memory_add_buffer(memory, parameters[1], MEMORY_BYTES);
    memory_store(memory, parameters[0], (Failures){0}, sizeof(Failures));
    RunResult result;
    emulator_run(emulator_open(test_arena(), &cubin), &launch, memory, &result);
    if (result.outcome != RUN_FINISHED)
        fail_msg("sm_%d, %s: %s", pair->arch->sm, pair->texts[1], result.message);
    memory_load(memory, parameters[0], failures, sizeof(Failures));
}

// The emulator keeps no time, so every distance is enough there. The pairs are a move before arithmetic, and
// before the data of a store.
static void only_the_wrong_order_fails_in_the_emulator(void **state) {
    (void)state;
    const Failures expected = {[SPACING_STALL][0] = 1};
    for (size_t i = 0; i < COUNT_OF(sms); i++) {
        const PairTable *results = pair_tables(test_arena(), arch_find(sms[i])).items;
        for (int last = 0; last <= 1; last++) {
            Pair pair;
            Failures failures;
            assert_true(pair_build(test_arena(), results, 0, last * (results->columns.count - 1), &pair));
            emulate_pair(&pair, failures);
            for (size_t at = 0; at < sizeof failures; at++)
                assert_int_equal(((uint8_t *)failures)[at] != 0, ((const uint8_t *)expected)[at]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_probe_keeps_the_rules_on_every_architecture),
                                       cmocka_unit_test(only_the_wrong_order_fails_in_the_emulator)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
