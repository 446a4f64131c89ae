// Assertions on single instruction words, for the tests of the tables.
#pragma once

#include "isa/form.h"

// The word, at offset 8, prints as `text`, has these roles, and comes back both from its fields and from its
// text. Roles are written as "R4 CC <- R8 P0": what is written, then what is read, each in ascending order.
void assert_word(int sm, Word word, const char *text, const char *roles);

void assert_unknown_word(int sm, Word word);

// Flips bits of `start` at random. Every word on the way that decodes must come back from its fields.
void assert_mutants_encode(int sm, Word start, unsigned steps);
