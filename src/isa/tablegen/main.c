// Usage: tablegen TABLES.c NAMES.h FAMILY/table.isa...
#include <stdio.h>

#include "isa/tablegen/tablegen.h"

static bool generate(void *context, Error *error) {
    Generator *generator = ((void **)context)[0];
    char **arguments = ((void **)context)[1];
    generator->error = error;
    for (char **path = arguments + 2; *path; path++)
        if (!read_table(generator, *path))
            return false;
    return write_output(generator, arguments[0], arguments[1]);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: tablegen TABLES.c NAMES.h FAMILY/table.isa...\n", stderr);
        return 2;
    }
    Arena arena = {0};
    Generator generator = {.arena = &arena, .objects = {.arena = &arena}};
    Error error;
    bool succeeded = arena_guard(&arena, generate, (void *[]){&generator, argv + 1}, &error);
    if (!succeeded)
        fprintf(stderr, "%s\n", error.message);
    arena_free(&arena);
    return !succeeded;
}
