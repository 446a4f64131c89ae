// What the sm_30 table cannot say with fields alone.
#include "isa/tables/kepler/rules.h"

enum { OPCODE_TEX = 8, OPCODE_TLD, OPCODE_TLD4, OPCODE_TMML, OPCODE_TXD = 14 };
enum { ZERO_REGISTER = 63 };

static uint32_t texture_arguments(Word word) {
    uint32_t geometry = word_bits(word, 51, 3), has_handle = word_bits(word, 50, 1);
    uint32_t count = has_handle + texture_coordinates(geometry);
    switch (word_bits(word, 60, 4)) {
    case OPCODE_TEX: // level, offsets, depth
        return count + word_bits(word, 58, 1) + word_bits(word, 54, 1) + word_bits(word, 56, 1);
    case OPCODE_TLD: // level, offsets, sample
        return count + word_bits(word, 57, 1) + word_bits(word, 54, 1) + word_bits(word, 55, 1);
    case OPCODE_TLD4: // offsets, depth
        return count + word_bits(word, 54, 2) + word_bits(word, 56, 1);
    case OPCODE_TXD:
        return has_handle + texture_gradient_arguments(geometry, word_bits(word, 54, 1));
    default:
        return count;
    }
}

RULE(fermi_texture_first) {
    return texture_first_width(texture_arguments(word));
}

RULE(fermi_texture_second) {
    return texture_second_width(texture_arguments(word));
}

RULE(fermi_keeps_size) {
    return word_bits(word, 20, 2) == word_bits(word, 23, 2);
}

RULE(fermi_changes_size) {
    return !fermi_keeps_size(word, sm);
}

// The value to compare with and the new value have a field each, but are read as one aligned tuple.
RULE(fermi_cas_is_one_tuple) {
    uint32_t width = 1 + word_bits(word, 9, 1);
    uint32_t expected = word_bits(word, 14, 6), replacement = word_bits(word, 49, 6);
    return expected == ZERO_REGISTER || replacement == ZERO_REGISTER ||
           (expected % (2 * width) == 0 && replacement == expected + width);
}
