// Sets of small numbers, as arrays of words.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline unsigned words_for_bits(unsigned count) {
    return (count + 63) / 64;
}

static inline bool bits_hold(const uint64_t *set, unsigned number) {
    return set[number / 64] >> number % 64 & 1;
}

static inline void bits_add(uint64_t *set, unsigned number) {
    set[number / 64] |= UINT64_C(1) << number % 64;
}

static inline void bits_put(uint64_t *set, unsigned number, bool is_member) {
    set[number / 64] = (set[number / 64] & ~(UINT64_C(1) << number % 64)) | (uint64_t)is_member
                                                                                << number % 64;
}

// In rising order. `break` does not leave it.
// NOLINTBEGIN(bugprone-macro-parentheses): `number` is a declarator.
#define EACH_BIT(number, set, words)                                                                         \
    for (unsigned number##_word = 0, number; number##_word < (words); number##_word++)                       \
        for (uint64_t number##_rest = (set)[number##_word];                                                  \
             number##_rest &&                                                                                \
             (number = 64 * number##_word + (unsigned)__builtin_ctzll(number##_rest), true);                 \
             number##_rest &= number##_rest - 1)
// NOLINTEND(bugprone-macro-parentheses)
