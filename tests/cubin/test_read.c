#include "base/random.h"
#include "cubin/attributes.h"
#include "cubin/internal.h"
#include "support/exercise.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

static const struct {
    const char *path;
    int sm;
    uint32_t registers, shared_bytes, parameter_base;
} modules[] = {
    {CUBIN_FIXTURE("module.sm_35.cubin"), 35, 18, 132, 0x140},
    {CUBIN_FIXTURE("module.sm_50.cubin"), 50, 20, 132, 0x140},
    {CUBIN_FIXTURE("module.sm_80.cubin"), 80, 24, 132, 0x160},
    {CUBIN_FIXTURE("module.sm_90.cubin"), 90, 24, 0x400 + 132, 0x210},
};

static Cubin *cubin_at(const char *path) {
    return opened_cubin(fixture_bytes(path));
}

static void resources_and_parameters_are_read_from_both_abis(void **state) {
    (void)state;
    for (size_t index = 0; index < COUNT_OF(modules); index++) {
        Cubin *cubin = cubin_at(modules[index].path);
        const CubinFunction *kernel = function_named(cubin, "branchy");
        assert_int_equal(cubin->sm, modules[index].sm);
        assert_true(kernel->is_kernel);
        assert_null(kernel->immovable);
        assert_int_equal(kernel->resources.registers, modules[index].registers);
        assert_int_equal(kernel->resources.frame_bytes, 48);
        assert_int_equal(kernel->resources.shared_bytes, modules[index].shared_bytes);
        assert_int_equal(kernel->resources.barriers, 1);
        assert_int_equal(kernel->parameter_base, modules[index].parameter_base);
        assert_int_equal(kernel->parameters.count, 3);
        assert_memory_equal(kernel->parameters.items, ((Parameter[]){{0, 8}, {8, 4}, {12, 4}}),
                            3 * sizeof(Parameter));
        assert_int_equal(kernel->subroutines.count, 2);
        assert_false(kernel->addresses_in_data);
        assert_true(function_named(cubin, "indirect")->addresses_in_data);
    }
}

static const CubinSymbol *symbol_named(const Cubin *cubin, const char *name) {
    VEC_EACH (symbol, &cubin->symbols)
        if (!strcmp(symbol->name, name))
            return symbol;
    fail_msg("no symbol named %s", name);
    return cubin->symbols.items;
}

static void variables_come_with_their_values_and_relocations(void **state) {
    (void)state;
    for (size_t index = 0; index < COUNT_OF(modules); index++) {
        Cubin *cubin = cubin_at(modules[index].path);
        const CubinSymbol *counter = symbol_named(cubin, "counter");
        assert_int_equal(word_at(cubin->data.items[counter->owner].initial, counter->offset / 4), 7);
        const CubinSymbol *pointer = symbol_named(cubin, "third_zero");
        const CubinData *bank = &cubin->data.items[pointer->owner];
        assert_int_equal(bank->space, DATA_CONSTANT);
        assert_true(bytes_equal(function_named(cubin, "plain")->constant_banks[bank->bank], bank->initial));
        const Relocation *relocation = relocation_at(&bank->relocations, pointer->offset);
        assert_string_equal(relocation->symbol_name, "zeros");
        assert_int_equal(relocation->addend, 8);
        assert_int_equal(symbol_named(cubin, "vprintf")->kind, SYMBOL_UNDEFINED);
    }
}

static void code_offsets_lead_to_source_lines(void **state) {
    (void)state;
    for (size_t index = 0; index < COUNT_OF(modules); index++) {
        Cubin *cubin = cubin_at(modules[index].path);
        const CubinFunction *kernel = function_named(cubin, "plain");
        const SourceLines *lines = &cubin_source_lines(test_arena(), cubin)[kernel - cubin->functions.items];
        assert_int_equal(source_line_at(lines, 16)->line, 39);
        assert_string_equal(source_line_at(lines, 16)->file, "/tmp/fixtures/module.cu");
        assert_null(source_line_at(lines, kernel->code.size));
    }
    assert_null(source_line_at(cubin_source_lines(test_arena(), cubin_at(SAMPLE_CUBIN("gain8.sm_90"))), 16));
}

static void what_cannot_move_says_why(void **state) {
    (void)state;
    assert_non_null(strstr(cubin_at(SAMPLE_CUBIN("debug_g.sm_90"))->functions.items[0].immovable, "-G"));
    assert_non_null(
        strstr(cubin_at(SAMPLE_CUBIN("rdc_caller.sm_50"))->functions.items[0].immovable, "device link"));
    assert_null(cubin_at(SAMPLE_CUBIN("spill_mild.twin.sm_90"))->functions.items[0].immovable);

    Cubin *jit = cubin_at(CUBIN_FIXTURE("jit.sm_90.cubin"));
    assert_null(jit->functions.items[0].immovable);
    assert_int_equal(jit->functions.items[0].resources.required_threads[0], 128);
    ((uint8_t *)jit->elf->file.sections.items[jit->elf->functions[0].info].data.data)[1] = 0xf0;
    assert_non_null(strstr(opened_cubin(jit->image)->functions.items[0].immovable, "unknown attribute 0xf0"));
}

static void truncated_cubins_are_refused(void **state) {
    (void)state;
    Bytes image = fixture_bytes(modules[3].path);
    assert_true(exercise_cubin(image));
    for (size_t size = 0; size < image.size; size += 7)
        assert_false(exercise_cubin((Bytes){image.data, size}));
}

static void corrupted_cubins_are_handled_or_refused(void **state) {
    (void)state;
    Random random = {1};
    size_t refused = 0;
    for (size_t index = 0; index < COUNT_OF(modules); index++) {
        Bytes image = fixture_bytes(modules[index].path);
        for (size_t round = 0; round < 250; round++) {
            uint8_t *byte = (uint8_t *)image.data + random_below(&random, image.size);
            uint8_t flipped = random_next(&random);
            *byte ^= flipped;
            refused += !exercise_cubin(image);
            *byte ^= flipped;
        }
    }
    assert_in_range(refused, 50, 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resources_and_parameters_are_read_from_both_abis),
        cmocka_unit_test(variables_come_with_their_values_and_relocations),
        cmocka_unit_test(code_offsets_lead_to_source_lines),
        cmocka_unit_test(what_cannot_move_says_why),
        cmocka_unit_test(truncated_cubins_are_refused),
        cmocka_unit_test(corrupted_cubins_are_handled_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
