// A longest common subsequence of two lists of keys, by Myers's algorithm in linear space.
#pragma once

#include <stdint.h>

#include "base/arena.h"

enum { UNMATCHED = -1 };

int32_t *new_unmatched(Arena *arena, size_t count);

// Sets matches[i] to the index in `b` of a[i]'s partner, or to UNMATCHED.
void diff_match(Arena *scratch, const uint64_t *a, int32_t a_count, const uint64_t *b, int32_t b_count,
                int32_t *matches);
