// regrow IN [OUT BYTES]: lists a container's entries, or makes each of its cubins outgrow its slot by
// appending BYTES of noise. It also counts up the number in tests/fixtures/cubin/marker.cu.
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/random.h"
#include "container/container.h"

enum { MARKER = 0x5a55f1, NEWEST_SM = 90 };

typedef struct {
    Arena arena;
    char **arguments;
} Job;

// The offset of the marker's low byte, or 0.
static size_t find_marker(Bytes cubin) {
    for (size_t at = 4; at + 4 <= cubin.size; at += 4)
        if (load_bytes(cubin.data + at, 4) >> 8 == MARKER)
            return at;
    return 0;
}

static Bytes regrown(Arena *arena, Bytes cubin, size_t extra) {
    uint8_t *data = memcpy(arena_alloc_raw(arena, cubin.size + extra, 1), cubin.data, cubin.size);
    size_t marker = find_marker(cubin);
    data[marker] += marker != 0;
    Random random = {cubin.size};
    for (size_t at = 0; at < extra; at++)
        data[cubin.size + at] = random_next(&random);
    return (Bytes){data, cubin.size + extra};
}

static bool run(void *context, Error *error) {
    Job *job = context;
    const char *output = job->arguments[2];
    Bytes image;
    Container container;
    if (!file_read(&job->arena, job->arguments[1], &image, error) ||
        !container_open(&job->arena, image, &container, error))
        return false;
    Arena *scratch = arena_child(&job->arena);
    for (size_t index = 0; index < container.entries.count; index++, arena_free(scratch)) {
        const ContainerEntry *entry = &container.entries.items[index];
        Bytes cubin;
        if (entry->kind != ENTRY_CUBIN || entry->sm > NEWEST_SM)
            continue;
        if (!container_load(scratch, &container, index, &cubin, error))
            return false;
        if (!output)
            printf("sm_%d:%d\n", entry->sm, find_marker(cubin) ? cubin.data[find_marker(cubin)] : -1);
        else if (!container_replace(scratch, &container, index,
                                    regrown(scratch, cubin, strtoul(job->arguments[3], NULL, 0)), error))
            puts(error->message);
    }
    return !output || (container_write(&job->arena, &container, &image, error) &&
                       file_replace(&job->arena, output, image, job->arguments[1], error));
}

int main(int count, char **arguments) {
    Job job = {.arguments = arguments};
    Error error = {.message = "usage: regrow IN [OUT BYTES]"};
    bool succeeded = (count == 2 || count == 4) && arena_guard(&job.arena, run, &job, &error);
    if (!succeeded)
        fprintf(stderr, "%s\n", error.message);
    arena_free(&job.arena);
    return succeeded ? 0 : 2;
}
