#include "decoder/listing.h"

#include "decoder/print.h"
#include "decoder/section.h"

enum {
    OFFSET_COLUMN = 8,
    BRACE_COLUMN = 25,
    OPCODE_COLUMN = 35,
    WORD_COLUMN = 88,
    MAX_ENTRY = MAX_INSTRUCTION_TEXT + 4 * (WORD_COLUMN + 32),
};

typedef enum { PAIR_NONE, PAIR_FIRST, PAIR_SECOND } PairRole;

static char *put_hex(char *at, uint64_t value, int digits) {
    for (int i = digits - 1; i >= 0; i--, value >>= 4)
        at[i] = "0123456789abcdef"[value & 15];
    return at + digits;
}

// At least one blank.
static char *pad_to(char *at, const char *column) {
    size_t count = at < column ? (size_t)(column - at) : 1;
    return (char *)memset(at, ' ', count) + count;
}

static char *end_with_word(char *at, const char *line, uint64_t word) {
    at = mempcpy(pad_to(at, line + WORD_COLUMN), "/* 0x", 5);
    return mempcpy(put_hex(at, word, 16), " */\n", 4);
}

static char *put_instruction(char *line, const Arch *arch, const Instruction *instruction, PairRole role) {
    char text[MAX_INSTRUCTION_TEXT];
    PrintOptions options = {.next_offset = instruction->origin + arch->word_bytes};
    size_t length = print_instruction(arch, instruction, &options, text);
    size_t guard_length = text[0] == '@' ? strcspn(text, " ") + 1 : 0;

    int digits = 4;
    while ((uint64_t)instruction->origin >> 4 * digits)
        digits++;
    char *at = mempcpy(pad_to(line, line + OFFSET_COLUMN), "/*", 2);
    at = mempcpy(put_hex(at, instruction->origin, digits), "*/", 2);
    if (role == PAIR_FIRST)
        at = mempcpy(pad_to(at, line + BRACE_COLUMN), "{", 1);
    at = mempcpy(pad_to(at, line + OPCODE_COLUMN - guard_length), text, length);
    at = stpcpy(at, role == PAIR_SECOND ? " }" : ";");
    at = end_with_word(at, line, instruction->word.low);
    return arch->bundle_bytes ? at : end_with_word(at, at, instruction->word.high);
}

static bool starts_pair(const Arch *arch, const Instruction *instruction) {
    return arch->family == FAMILY_MAXWELL && !instruction->control.stall && instruction->control.no_yield;
}

void list_function(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text) {
    Instructions code;
    decode_section(scratch, arch, function->code, &code);
    text_printf(text, "\t\tFunction : %s\n", text_printable(scratch, function->name));
    text_reserve(text, function->code.size / 8 * (WORD_COLUMN + 26));
    uint32_t next_offset = 0;
    PairRole role = PAIR_NONE;
    VEC_EACH (instruction, &code) {
        char *at = text_reserve(text, MAX_ENTRY);
        if (instruction->origin != next_offset)
            at = end_with_word(at, at, load_bytes(function->code.data + next_offset, 8));
        bool is_last = instruction == &code.items[code.count - 1];
        role = role == PAIR_FIRST                           ? PAIR_SECOND
               : starts_pair(arch, instruction) && !is_last ? PAIR_FIRST
                                                            : PAIR_NONE;
        text->size = (size_t)(put_instruction(at, arch, instruction, role) - text->data);
        next_offset = instruction->origin + arch->word_bytes;
    }
    text_puts(text, "\t\t..........\n\n\n");
}
