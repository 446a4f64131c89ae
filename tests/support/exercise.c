#include "support/exercise.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "container/container.h"
#include "support/shifted_code.h"

enum { LARGEST_ENTRY = 1 << 20, MOST_ENTRIES = 64 };

typedef struct {
    Arena arena;
    Bytes image;
} Exercise;

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "broken output: %s\n", what);
    abort();
}

static bool rewrite_cubin(void *context, Error *error) {
    Exercise *exercise = context;
    Arena *arena = &exercise->arena;
    Cubin cubin;
    if (!cubin_open(arena, exercise->image, &cubin, error))
        return false;
    const SourceLines *lines = cubin_source_lines(arena, &cubin);
    FunctionUpdate *updates = updates_with_gap(arena, &cubin, 64, 128);
    for (size_t index = 0; index < cubin.functions.count; index++) {
        const CubinFunction *function = &cubin.functions.items[index];
        source_line_at(&lines[index], 64);
        updates[index].resources.frame_bytes += 8;
        updates[index].resources.max_threads[0] = 128;
        if (function->is_kernel && index % 2 == 0) {
            updates[index].resources.shared_bytes += 2048;
            updates[index].appended_constants = (Bytes){exercise->image.data, 12};
        }
    }
    Bytes output;
    return cubin_write(arena, &cubin, updates, &output, error);
}

static Bytes noise(Arena *arena, size_t size) {
    uint8_t *data = arena_alloc_raw(arena, size, 1);
    Random random = {size};
    for (size_t at = 0; at < size; at++)
        data[at] = random_next(&random);
    return (Bytes){data, size};
}

static bool rewrite_container(void *context, Error *error) {
    Exercise *exercise = context;
    Arena *arena = &exercise->arena;
    Container container;
    if (!container_open(arena, exercise->image, &container, error))
        return false;
    for (size_t index = 0; index < MIN(container.entries.count, MOST_ENTRIES); index++) {
        Bytes contents;
        if (container.entries.items[index].size > LARGEST_ENTRY ||
            !container_load(arena, &container, index, &contents, error))
            continue;
        require(contents.size == container.entries.items[index].size, "an entry's size");
        if (container.entries.items[index].kind == ENTRY_CUBIN) // the input's size picks growing or shrinking
            container_replace(arena, &container, index, noise(arena, 64 << exercise->image.size % 8), error);
    }
    container_ptx_bypass(&container, 0);
    Bytes output;
    if (!container_write(arena, &container, &output, error))
        return false;
    Container again;
    if (container.kind == CONTAINER_FATBIN)
        require(container_open(arena, output, &again, error) &&
                    again.entries.count == container.entries.count,
                "a fatbin's entries");
    return true;
}

// An exact copy on the heap lets AddressSanitizer see any read past the end.
static bool run(bool (*work)(void *context, Error *error), Bytes image) {
    uint8_t *copy = malloc(MAX(image.size, 1));
    require(copy, "memory");
    if (image.size)
        memcpy(copy, image.data, image.size);
    Exercise exercise = {.image = {copy, image.size}};
    Error error = {0};
    bool accepted = arena_guard(&exercise.arena, work, &exercise, &error);
    require(accepted || (error.message[0] && !strchr(error.message, '\n')), "a one-line error");
    arena_free(&exercise.arena);
    free(copy);
    return accepted;
}

bool exercise_cubin(Bytes image) {
    return run(rewrite_cubin, image);
}

bool exercise_container(Bytes image) {
    return run(rewrite_container, image);
}
