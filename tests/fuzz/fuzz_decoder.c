// The first byte picks an architecture. The rest is tried as a word, and as an instruction's text.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "encoder/parse.h"
#include "isa/access.h"
#include "support/round_trip.h"

enum { OFFSET = 0x1000, WORD_INPUT_BYTES = 18, MAX_TEXT = 300 };

static void check(const Arch *arch, const Instruction *instruction) {
    char text[MAX_INSTRUCTION_TEXT];
    print_instruction(arch, instruction, NULL, text);
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    const char *failure = failed_round_trip(arch, instruction, OFFSET);
    if (failure) {
        fprintf(stderr, "sm_%d %s: %s\n", arch->sm, text, failure);
        abort();
    }
}

// Few random words are instructions, so two more bytes pick a row whose fixed bits are laid over a copy.
static void try_words(const Arch *arch, const uint8_t *data) {
    const Form *form = &arch->table->forms[load_bytes(data, 2) % arch->table->form_count];
    Word word = {load_bytes(data + 2, 8), arch->family == FAMILY_VOLTA ? load_bytes(data + 10, 8) : 0};
    Instruction instruction;
    Parts parts;
    if (decode_instruction(arch, word, OFFSET, &parts, &instruction))
        check(arch, &instruction);
    if (decode_instruction(arch, with_fixed_bits(form, word), OFFSET, &parts, &instruction))
        check(arch, &instruction);
}

static void try_text(const Arch *arch, const uint8_t *data, size_t size) {
    char text[MAX_TEXT + 1] = {0};
    memcpy(text, data, MIN(size, (size_t)MAX_TEXT));
    Instruction instruction;
    Parts parts;
    size_t column;
    Error error;
    if (parse_instruction(arch, text, OFFSET, &parts, &instruction, &column, &error))
        check(arch, &instruction);
    else if (column > strlen(text))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const Arch *arch = size ? arch_find(data[0]) : NULL;
    if (!arch)
        return 0;
    if (size > WORD_INPUT_BYTES)
        try_words(arch, data + 1);
    try_text(arch, data + 1, size - 1);
    return 0;
}
