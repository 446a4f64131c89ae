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

// Eight digits at once: each is spread to a byte of its own, and letters are moved past the punctuation.
static uint64_t hex_digits(uint32_t value) {
    uint64_t spread = ((uint64_t)value << 16 | value) & UINT64_C(0x0000ffff0000ffff);
    spread = (spread << 8 | spread) & UINT64_C(0x00ff00ff00ff00ff);
    spread = (spread << 4 | spread) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    uint64_t ones = UINT64_C(0x0101010101010101), letters = (spread + 6 * ones) >> 4 & ones;
    return __builtin_bswap64(spread + '0' * ones + ('a' - '9' - 1) * letters);
}

// Up to eight digits. It writes eight bytes.
static char *put_hex(char *at, uint32_t value, int digits) {
    store_bytes(at, 8, hex_digits(value) >> 8 * (8 - digits));
    return at + digits;
}

// At least one blank.
static char *pad_to(char *at, const char *column) {
    size_t count = at < column ? (size_t)(column - at) : 1;
    return (char *)memset(at, ' ', count) + count;
}

static char *end_with_word(char *at, const char *line, uint64_t word) {
    at = mempcpy(pad_to(at, line + WORD_COLUMN), "/* 0x", 5);
    return mempcpy(put_hex(put_hex(at, (uint32_t)(word >> 32), 8), (uint32_t)word, 8), " */\n", 4);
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
    text_printf(text, "\t\tFunction : %s\n", text_printable(scratch, function->name));
    Bytes code = function->code;
    text_reserve(text, code.size / 8 * (WORD_COLUMN + 26));
    Instruction instruction;
    Parts parts;
    PairRole role = PAIR_NONE;
    for (uint32_t offset = 0, start = 0; decode_next(arch, code, &offset, &parts, &instruction);
         start = offset) {
        char *at = text_reserve(text, MAX_ENTRY);
        if (instruction.origin != start)
            at = end_with_word(at, at, load_bytes(code.data + start, 8));
        role = role == PAIR_FIRST                                      ? PAIR_SECOND
               : starts_pair(arch, &instruction) && offset < code.size ? PAIR_FIRST
                                                                       : PAIR_NONE;
        text->size = (size_t)(put_instruction(at, arch, &instruction, role) - text->data);
    }
    text_puts(text, "\t\t..........\n\n\n");
}
