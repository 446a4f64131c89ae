// Growable arrays in an arena. A zeroed one is empty.
#pragma once

#include <string.h>

#include "base/arena.h"

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

static inline void *vec_grow(Arena *arena, void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return items;
    *capacity = count < 4 ? 8 : count * 2;
    void *larger = arena_alloc_raw(arena, *capacity, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

// `vec` is a pointer, and is evaluated more than once.
#define VEC_PUSH(arena, vec, ...)                                                                            \
    ((vec)->items = vec_grow(arena, (vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items),     \
     (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator.
#define VEC_EACH(item, vec)                                                                                  \
    for (__typeof__(&*(vec)->items) item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)
