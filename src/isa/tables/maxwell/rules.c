// The facts of sm_50 to sm_62 that are not a single field: what the tables call with fn:NAME.
#include "base/bytes.h"
#include "isa/form.h"

static bool depends_on_flags(uint64_t test) {
    enum { NEVER = 0, ALWAYS = 15 };
    return test != NEVER && test != ALWAYS;
}

RULE(maxwell_tests_condition) {
    return depends_on_flags(word_bits(word, 0, 5));
}

RULE(maxwell_nop_tests_condition) {
    return depends_on_flags(word_bits(word, 8, 5));
}

RULE(maxwell_has_narrow_factors) {
    return word_bits(word, 37, 2) != 3 && (!word_bits(word, 50, 1) || word_bits(word, 29, 2) != 3);
}

// A compare-and-swap's new value follows the expected one.
RULE(maxwell_new_value) {
    return word_bits(word, 20, 8) + 1;
}

RULE(maxwell_new_pair) {
    return word_bits(word, 20, 8) + 2;
}

// A texture instruction's second tuple holds, where they apply: the handle, the level, offsets, and the
// depth to compare with or the sample's number (bit 50). NVIDIA counts a register there even with none of
// them.
static uint32_t extras(Word word, uint64_t count) {
    return MAX(count + word_bits(word, 50, 1), 1);
}

// The level's field starts at `level`, and its second bit says that a register holds the level.
static uint64_t level_and_offsets(Word word, unsigned level) {
    return word_bits(word, level + 1, 1) + word_bits(word, level - 1, 1);
}

RULE(maxwell_tex_extras) {
    return extras(word, level_and_offsets(word, 55));
}

RULE(maxwell_bindless_tex_extras) {
    return extras(word, 1 + level_and_offsets(word, 37));
}

RULE(maxwell_tld4_extras) {
    return extras(word, word_bits(word, 54, 2));
}

RULE(maxwell_bindless_tld4_extras) {
    return extras(word, 1 + word_bits(word, 36, 2));
}

RULE(maxwell_tld_extras) {
    return extras(word, word_bits(word, 56, 1) + word_bits(word, 55, 1) + word_bits(word, 35, 1));
}

// The handle, one or two coordinates, and a register that the layer and the offsets share.
RULE(maxwell_txd_coordinates) {
    return word_bits(word, 54, 1) + 1 + word_bits(word, 29, 1) +
           (word_bits(word, 28, 1) | word_bits(word, 35, 1));
}
