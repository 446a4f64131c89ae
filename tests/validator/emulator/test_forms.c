// Runs random words of every row of every table. Semantics and tables are written apart, so this holds each
// to the other: an instruction may use only the registers that its row says it does.
#include <stdio.h>

#include "base/random.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "isa/access.h"
#include "isa/bundle.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/emulator/emulator.h"

enum { TRIES_PER_ROW = 8 };

static uint32_t *location_words(WarpRegisters *registers, Location location, size_t *count) {
    *count = location < LOCATION_UNIFORM           ? WARP_LANES
             : location == LOCATION_CONDITION_CODE ? CONDITION_FLAGS
                                                   : 1;
    if (location < LOCATION_UNIFORM)
        return registers->registers[location];
    if (location < LOCATION_PREDICATE)
        return &registers->uniforms[location - LOCATION_UNIFORM];
    if (location < LOCATION_UNIFORM_PREDICATE)
        return &registers->predicates[location - LOCATION_PREDICATE];
    return location == LOCATION_CONDITION_CODE
               ? registers->flags
               : &registers->uniform_predicates[location - LOCATION_UNIFORM_PREDICATE];
}

static void copy_ranges(WarpRegisters *to, WarpRegisters *from, const LocationRange *ranges, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        for (int location = ranges[i].first;
             location < MIN(ranges[i].first + ranges[i].count, LOCATION_BARRIER); location++) {
            size_t words;
            const uint32_t *source = location_words(from, location, &words);
            memcpy(location_words(to, location, &words), source, words * sizeof *source);
        }
}

// Returns whether the instruction ran to its end.
static bool run_alone(const Arch *arch, Word word, WarpRegisters *registers) {
    Arena *arena = arena_child(test_arena());
    uint64_t code[4] = {word.low, word.high};
    if (arch->bundle_bytes)
        memcpy(code, (uint64_t[]){empty_control_word(arch), word.low}, 16);
    uint32_t start = instruction_offset(arch, 0), stop = start + arch->word_bytes;
    Cubin cubin;
    cubin_open_raw(arena, (Bytes){(const uint8_t *)code, sizeof code}, arch->sm, &cubin);
    cubin.functions.items->resources = (Resources){.frame_bytes = 16, .shared_bytes = 64};
    EmulatedLaunch launch = {.function = cubin.functions.items,
                             .grid = {1, 1, 1},
                             .block = {WARP_LANES, 1, 1},
                             .step_budget = 1,
                             .tolerated = ADDRESS_FAULTS};
    EmulatedRegion region = {.start = start, .stops = &stop, .stop_count = 1};
    RunResult result;
    emulator_run_region(emulator_open(arena, &cubin), &launch, &region, registers, memory_create(arena, 1),
                        &result);
    assert_true((result.outcome == RUN_FINISHED) == !result.message[0]);
    arena_free(arena);
    return result.outcome == RUN_FINISHED;
}

// Two states that differ in all but what it reads must give the same results, and change nothing else.
static bool keeps_to_its_row(const Arch *arch, const Instruction *instruction,
                             const WarpRegisters states[static 2], unsigned *ran) {
    static WarpRegisters first, second, expected;
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    first = states[0];
    second = states[1];
    copy_ranges(&second, &first, accesses.reads, accesses.read_count);
    expected = second;
    if (!run_alone(arch, instruction->word, &first) || !run_alone(arch, instruction->word, &second))
        return true;
    ++*ran;
    copy_ranges(&expected, &first, accesses.writes, accesses.write_count);
    return !memcmp(&expected, &second, sizeof second);
}

// Unguarded, since lanes that an instruction skips keep values that it has not read.
static bool random_instruction(const Arch *arch, const Form *form, Random *random, Instruction *instruction) {
    Parts *parts = test_parts();
    for (int try = 0; try < TRIES_PER_ROW; try++) {
        Word word = {(random_next(random) & ~form->mask.low) | form->value.low,
                     (random_next(random) & ~form->mask.high) | form->value.high};
        if (form->guard && form->guard->part_count)
            word_set_bits(&word, form->guard->parts[0].start, form->guard->length, PT);
        if (decode_instruction(arch, word, instruction_offset(arch, 0), parts, instruction) &&
            !is_guarded(instruction))
            return true;
    }
    return false;
}

static void instructions_use_only_what_their_rows_list(void **state) {
    (void)state;
    static const int architectures[] = {30, 35, 61, 75, 90};
    static WarpRegisters states[2];
    warp_registers_randomise(&states[0], 1);
    warp_registers_randomise(&states[1], 2);
    Random random = {3};
    unsigned failures = 0;
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        const Arch *arch = arch_find(architectures[i]);
        unsigned ran = 0;
        for (const Form *form = arch->table->forms; form < arch->table->forms + arch->table->form_count;
             form++) {
            Instruction instruction;
            char text[MAX_INSTRUCTION_TEXT];
            if (!random_instruction(arch, form, &random, &instruction) ||
                keeps_to_its_row(arch, &instruction, states, &ran))
                continue;
            print_instruction(arch, &instruction, NULL, text);
            fprintf(stderr, "sm_%d: %s\n", arch->sm, text);
            failures++;
        }
        assert_true(ran >= 200);
    }
    assert_int_equal(failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(instructions_use_only_what_their_rows_list)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
