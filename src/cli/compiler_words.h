// A compiler's arguments as the compiler sees them.
#pragma once

#include "base/vec.h"

typedef VEC(const char *) Words;

// With the flags that nvcc takes from the environment, and with options files, nested ones too, and lists
// for the linker spelt out in place. The program's name is left out.
Words compiler_words(Arena *arena, char **command);

// The value if words[index] is that option, as `NAME VALUE` or `NAME=VALUE`; else NULL.
const char *word_value(const Words *words, size_t index, const char *name);
