#include "base/arena.h"

#include <assert.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Under AddressSanitizer each allocation is a chunk of its own, so that overruns are seen.
#if defined(__SANITIZE_ADDRESS__) || defined(SASSFIX_FUZZING)
enum { FIRST_CHUNK_BYTES = 0, CHUNK_BYTES = 0 };
#else
enum { FIRST_CHUNK_BYTES = 32 << 10, CHUNK_BYTES = 256 << 10 }; // most arenas stay small
#endif

typedef struct ArenaChunk {
    struct ArenaChunk *previous;
    alignas(max_align_t) char data[];
} ArenaChunk;

typedef struct ArenaCleanup {
    struct ArenaCleanup *previous;
    void (*run)(void *resource);
    void *resource;
} ArenaCleanup;

bool arena_guard(Arena *arena, bool (*work)(void *context, Error *error), void *context, Error *error) {
    jmp_buf *outer = arena->out_of_memory;
    jmp_buf escape;
    if (setjmp(escape)) {
        arena->out_of_memory = outer;
        return FAIL(error, SASSFIX_NO_MEMORY, "out of memory");
    }
    arena->out_of_memory = &escape;
    bool succeeded = work(context, error);
    arena->out_of_memory = outer;
    return succeeded;
}

static _Noreturn void escape_to_guard(const Arena *arena) {
    assert(arena->out_of_memory && "arena used outside arena_guard");
    longjmp(*arena->out_of_memory, 1);
}

// With small pages, a long kernel spends a third of its time on page faults.
static void ask_for_huge_pages(char *start, size_t bytes) {
    size_t lead = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (bytes >= lead + HUGE_PAGE_BYTES)
        madvise(start + lead, (bytes - lead) & -(size_t)HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

static char *add_chunk(Arena *arena, size_t bytes) {
    ArenaChunk *chunk = malloc(sizeof *chunk + bytes);
    if (!chunk)
        escape_to_guard(arena);
    ask_for_huge_pages(chunk->data, bytes);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    return chunk->data;
}

void *arena_grow(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        escape_to_guard(arena);
    size_t chunk_bytes = arena->chunks ? CHUNK_BYTES : FIRST_CHUNK_BYTES;
    if (bytes >= chunk_bytes / 4)
        return add_chunk(arena, bytes);
    char *data = add_chunk(arena, chunk_bytes);
    arena->next = data + arena_padded(bytes);
    arena->end = data + chunk_bytes;
    return data;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    return memset(arena_alloc_raw(arena, count, size), 0, count * size);
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc_raw(arena, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc_raw(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_defer(Arena *arena, void (*cleanup)(void *resource), void *resource) {
    // Not from the arena: if this fails, the resource must still be released.
    ArenaCleanup *entry = malloc(sizeof *entry);
    if (!entry) {
        cleanup(resource);
        escape_to_guard(arena);
    }
    *entry = (ArenaCleanup){arena->cleanups, cleanup, resource};
    arena->cleanups = entry;
}

static void free_child(void *child) {
    arena_free(child);
}

Arena *arena_child(Arena *parent) {
    Arena *child = NEW(parent, Arena, 1);
    child->out_of_memory = parent->out_of_memory;
    arena_defer(parent, free_child, child);
    return child;
}

ArenaMark arena_mark(const Arena *arena) {
    return (ArenaMark){arena->chunks, arena->cleanups, arena->next, arena->end};
}

void arena_rewind(Arena *arena, ArenaMark mark) {
    while (arena->cleanups != mark.cleanups) {
        ArenaCleanup *entry = arena->cleanups;
        arena->cleanups = entry->previous;
        entry->run(entry->resource);
        free(entry);
    }
    while (arena->chunks != mark.chunks) {
        ArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        free(chunk);
    }
    arena->next = mark.next;
    arena->end = mark.end;
}

void arena_free(Arena *arena) {
    arena_rewind(arena, (ArenaMark){0});
}
