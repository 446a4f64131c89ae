#include "support/word_cases.h"

#include "base/random.h"
#include "base/text.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "encoder/encode.h"
#include "encoder/parse.h"
#include "isa/access.h"
#include "support/sass.h"
#include "support/testing.h"

enum { OFFSET = 8 };

static void list_locations(Text *text, const LocationRange *ranges, unsigned count) {
    bool listed[LOCATION_COUNT] = {0};
    for (unsigned i = 0; i < count; i++)
        memset(&listed[ranges[i].first], true, ranges[i].count);
    char name[8];
    for (unsigned location = 0; location < LOCATION_COUNT; location++)
        if (listed[location])
            text_printf(text, " %s", location_name(location, name));
}

static const char *roles_of(const Instruction *instruction) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    Text text = {.arena = test_arena()};
    list_locations(&text, accesses.writes, accesses.write_count);
    text_puts(&text, " <-");
    list_locations(&text, accesses.reads, accesses.read_count);
    return text.data + 1;
}

static void assert_encodes_to(const Arch *arch, Instruction instruction, Word expected) {
    Word word;
    instruction.word = (Word){0};
    assert_true(encode_instruction(arch, &instruction, OFFSET, &word));
    assert_int_equal(word.low, expected.low);
    assert_int_equal(word.high, expected.high);
}

void assert_word(int sm, Word word, const char *text, const char *roles) {
    const Arch *arch = arch_find(sm);
    Instruction decoded, parsed;
    char printed[MAX_INSTRUCTION_TEXT];
    Error error;
    if (!decode_instruction(arch, word, OFFSET, test_parts(), &decoded))
        fail_msg("unknown: %s", text);
    print_instruction(arch, &decoded, &(PrintOptions){.next_offset = OFFSET + arch->word_bytes}, printed);
    assert_string_equal(printed, text);
    if (strcmp(roles_of(&decoded), roles) != 0)
        fail_msg("%s: has the roles %s", text, roles_of(&decoded));
    assert_encodes_to(arch, decoded, word);
    if (!parse_instruction(arch, text, OFFSET, test_parts(), &parsed, NULL, &error))
        fail_msg("%s: %s", text, error.message);
    parsed.control = decoded.control;
    assert_encodes_to(arch, parsed, word);
}

void assert_unknown_word(int sm, Word word) {
    Instruction instruction;
    assert_false(decode_instruction(arch_find(sm), word, OFFSET, test_parts(), &instruction));
}

void assert_mutants_encode(int sm, Word start, unsigned steps) {
    const Arch *arch = arch_find(sm);
    Random random = {start.low};
    for (Word word = start; steps--;) {
        Word mutant = word;
        unsigned bit = random_below(&random, 8 * arch->word_bytes);
        word_set_bits(&mutant, bit, 1, ~word_bits(mutant, bit, 1));
        Instruction instruction;
        if (!decode_instruction(arch, mutant, OFFSET, test_parts(), &instruction))
            continue;
        assert_encodes_to(arch, instruction, mutant);
        word = mutant;
    }
}
