// Lifts and lowers every function with no pass in between, which must give back its code byte for byte.
//
//     lift_and_lower CUBIN...      prints each function that differs, and the counts; exits 1 if any does
#include <stdio.h>

#include "base/file.h"
#include "isa/arch.h"
#include "support/identity.h"

typedef struct {
    Arena *arena;
    const char *path;
    size_t same, different, skipped;
} Run;

static bool process_file(void *context, Error *error) {
    Run *run = context;
    Bytes image;
    Cubin cubin;
    if (!file_read(run->arena, run->path, &image, error) || !cubin_open(run->arena, image, &cubin, error))
        return false;
    for (size_t i = 0; arch_find(cubin.sm) && i < cubin.functions.count; i++) {
        Arena *arena = arena_child(run->arena);
        Error cause;
        Identity identity = lift_and_lower(arena, cubin.sm, &cubin.functions.items[i], &cause);
        if (identity == IDENTITY_BROKEN)
            printf("%s: %.60s: %s\n", run->path, cubin.functions.items[i].name, cause.message);
        ++*(identity == IDENTITY_HOLDS    ? &run->same
            : identity == IDENTITY_BROKEN ? &run->different
                                          : &run->skipped);
        arena_free(arena);
    }
    return true;
}

int main(int count, char **arguments) {
    Arena arena = {0};
    Run run = {.arena = &arena};
    for (int i = 1; i < count; i++) {
        Error error;
        run.path = arguments[i];
        bool done = arena_guard(&arena, process_file, &run, &error);
        arena_free(&arena);
        if (!done) {
            fprintf(stderr, "%s: %s\n", run.path, error.message);
            return 2;
        }
    }
    printf("%zu the same, %zu different, %zu that cannot be moved\n", run.same, run.different, run.skipped);
    return run.different != 0;
}
