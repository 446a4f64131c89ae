// What the sm_35 table cannot say with fields alone.
#include "isa/tables/kepler/rules.h"

enum { OPCODE_TXD = 0x1d8, OPCODE_TMML = 0x1da, OPCODE_TEX_B = 0x1f6, OPCODE_TLD4_B = 0x1f7 };
enum { OPCODE_HAS_HANDLE = 0x20 };

static uint32_t texture_arguments(Word word) {
    uint32_t geometry = word_bits(word, 38, 3), opcode = word_bits(word, 54, 10);
    bool is_short_opcode = word_bits(word, 0, 2) == 1;
    bool has_handle = !is_short_opcode && opcode & OPCODE_HAS_HANDLE;
    uint32_t count = has_handle + texture_coordinates(geometry);
    if (is_short_opcode ? word_bits(word, 60, 1) : opcode == OPCODE_TLD4_B) // offsets, depth
        return count + word_bits(word, 43, 2) + word_bits(word, 42, 1);
    if (is_short_opcode || opcode == OPCODE_TEX_B) // level, offsets, depth
        return count + word_bits(word, 45, 1) + word_bits(word, 43, 1) + word_bits(word, 42, 1);
    opcode &= ~OPCODE_HAS_HANDLE;
    if (opcode == OPCODE_TMML)
        return count;
    if (opcode >= OPCODE_TXD)
        return has_handle + texture_gradient_arguments(geometry, word_bits(word, 54, 1));
    // TLD: level, offsets, sample
    return count + word_bits(word, 44, 1) + word_bits(word, 41, 1) + word_bits(word, 43, 1);
}

RULE(kepler_texture_first) {
    return texture_first_width(texture_arguments(word));
}

RULE(kepler_texture_second) {
    return texture_second_width(texture_arguments(word));
}

RULE(kepler_keeps_size) {
    return word_bits(word, 10, 2) == word_bits(word, 12, 2);
}

RULE(kepler_changes_size) {
    return !kepler_keeps_size(word, sm);
}

RULE(kepler_cas_new_value) {
    return word_bits(word, 23, 8) + 1 + word_bits(word, 52, 1);
}
