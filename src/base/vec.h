// Growable arrays in an arena. A zeroed one is empty.
#pragma once

#include <string.h>

#include "base/arena.h"

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

static inline void *vec_grow(Arena *arena, void *items, size_t count, size_t more, size_t *capacity,
                             size_t size) {
    *capacity = count + (more > count ? more : count);
    *capacity = *capacity < 4 ? 4 : *capacity;
    void *larger = arena_alloc_raw(arena, *capacity, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

// Makes room for `more` items. In these macros `vec` is a pointer, and is evaluated more than once.
#define VEC_RESERVE(arena, vec, more)                                                                        \
    (__builtin_expect((vec)->count + (more) <= (vec)->capacity, 1)                                           \
         ? (void)0                                                                                           \
         : (void)((vec)->items = vec_grow(arena, (vec)->items, (vec)->count, more, &(vec)->capacity,         \
                                          sizeof *(vec)->items)))

#define VEC_PUSH(arena, vec, ...)                                                                            \
    (VEC_RESERVE(arena, vec, 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator.
#define VEC_EACH(item, vec)                                                                                  \
    for (__typeof__(&*(vec)->items) item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)
