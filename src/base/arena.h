// Memory that is freed all at once.
#pragma once

#include <setjmp.h>
#include <stdalign.h>
#include <stddef.h>

#include "base/error.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

// Zero-initialise one, use it from one thread, and end it with arena_free.
typedef struct Arena {
    struct ArenaChunk *chunks;
    struct ArenaCleanup *cleanups;
    char *next, *end;
    jmp_buf *out_of_memory;
} Arena;

typedef struct {
    struct ArenaChunk *chunks;
    struct ArenaCleanup *cleanups;
    char *next, *end;
} ArenaMark;

// Runs `work`. If memory runs out inside it, it is abandoned and the result is SASSFIX_NO_MEMORY, so
// allocations need no checks. Every entry point and every thread runs its work under one of these.
bool arena_guard(Arena *arena, bool (*work)(void *context, Error *error), void *context, Error *error);

// A shorter-lived arena under the same guard. Free it with arena_free; freeing the parent does so too.
Arena *arena_child(Arena *parent);

static inline size_t arena_padded(size_t bytes) {
    return (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

// The part of arena_alloc_raw that takes a new chunk.
void *arena_grow(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

// Aligned for any type, and for the caller to fill.
__attribute__((returns_nonnull)) static inline void *arena_alloc_raw(Arena *arena, size_t count,
                                                                     size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes >= (size_t)(arena->end - arena->next))
        return arena_grow(arena, count, size);
    char *data = arena->next;
    arena->next += arena_padded(bytes);
    return data;
}

// The same, zeroed.
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2) __attribute__((returns_nonnull));
#define NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))
#define NEW_RAW(arena, type, count) ((type *)arena_alloc_raw(arena, count, sizeof(type)))

// Ties a handle of another library to the arena. Cleanups run in reverse order.
void arena_defer(Arena *arena, void (*cleanup)(void *resource), void *resource);

ArenaMark arena_mark(const Arena *arena);
// Frees all that was allocated since the mark.
void arena_rewind(Arena *arena, ArenaMark mark);
// Frees everything. The arena stays usable.
void arena_free(Arena *arena);
