#include "support/round_trip.h"

#include "decoder/print.h"
#include "encoder/encode.h"
#include "encoder/parse.h"

static bool encodes_to(const Arch *arch, Instruction instruction, uint32_t offset, Word expected) {
    Word word;
    instruction.word = (Word){0};
    return encode_instruction(arch, &instruction, offset, &word) && word.low == expected.low &&
           word.high == expected.high;
}

const char *failed_round_trip(const Arch *arch, const Instruction *instruction, uint32_t offset) {
    if (!encodes_to(arch, *instruction, offset, instruction->word))
        return "encoding gives other bits";
    char text[MAX_INSTRUCTION_TEXT];
    PrintOptions options = {.next_offset = offset + arch->word_bytes, .show_hidden = true};
    print_instruction(arch, instruction, &options, text);
    Instruction parsed;
    Parts parts;
    Error error;
    if (!parse_instruction(arch, text, offset, &parts, &parsed, NULL, &error))
        return "the text does not parse";
    parsed.control = instruction->control;
    return encodes_to(arch, parsed, offset, instruction->word) ? NULL : "the parsed text gives other bits";
}
