// The round trips that every word the decoder knows must survive.
#pragma once

#include "isa/instruction.h"

// Says which failed, or returns NULL: the word must come back from its fields alone, and from its full text.
const char *failed_round_trip(const Arch *arch, const Instruction *instruction, uint32_t offset);

static inline Word with_fixed_bits(const Form *form, Word word) {
    return (Word){(word.low & ~form->mask.low) | form->value.low,
                  (word.high & ~form->mask.high) | form->value.high};
}
