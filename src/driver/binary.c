#include "driver/binary.h"

#include <stdlib.h>

#include "isa/arch.h"

// Not in an arena, because any thread may replace it.
typedef struct BareCode {
    uint8_t *data;
    size_t size;
} BareCode;

static void free_bare_code(void *code) {
    free(((BareCode *)code)->data);
}

static bool open_bare_code(Arena *arena, Binary *binary, Error *error) {
    const Arch *arch = arch_find(binary->raw_sm);
    Bytes image = binary->container.image;
    if (!arch)
        return FAIL(error, SASSFIX_UNSUPPORTED, "sm_%d is not supported", binary->raw_sm);
    if (cubin_sm(image))
        return FAIL(error, SASSFIX_BAD_INPUT, "this is a cubin, not bare code");
    if (!image.size || image.size % arch->word_bytes)
        return FAIL(error, SASSFIX_BAD_INPUT, "%zu bytes are not whole sm_%d instructions", image.size,
                    arch->sm);
    if (image.size > MAX_ENTRY_BYTES)
        return FAIL(error, SASSFIX_TOO_LARGE, "bare code is limited to 1 GiB");
    binary->bare = NEW(arena, BareCode, 1);
    arena_defer(arena, free_bare_code, binary->bare);
    VEC_PUSH(arena, &binary->container.entries,
             (ContainerEntry){.sm = arch->sm, .size = image.size, .name = ""});
    return true;
}

bool binary_open(Arena *arena, Bytes image, int raw_sm, Binary *binary, Error *error) {
    *binary = (Binary){.container.image = image, .raw_sm = raw_sm};
    return raw_sm ? open_bare_code(arena, binary, error)
                  : container_open(arena, image, &binary->container, error);
}

bool binary_is_cubin(const Binary *binary, size_t entry, int sm) {
    const ContainerEntry *item = &binary->container.entries.items[entry];
    return item->kind == ENTRY_CUBIN && (!sm || item->sm == sm);
}

bool binary_supports(const Binary *binary, size_t entry) {
    return binary_is_cubin(binary, entry, 0) && arch_find(binary->container.entries.items[entry].sm);
}

bool binary_reopen(Arena *arena, const Binary *binary, Bytes contents, Cubin *cubin, Error *error) {
    if (!binary->raw_sm)
        return cubin_open(arena, contents, cubin, error);
    cubin_open_raw(arena, contents, binary->raw_sm, cubin);
    return true;
}

bool binary_load(Arena *arena, const Binary *binary, size_t entry, Cubin *cubin, Error *error) {
    if (binary->raw_sm)
        return binary_reopen(arena, binary, binary->container.image, cubin, error);
    Bytes contents;
    int sm = binary->container.entries.items[entry].sm;
    bool loaded = container_load(arena, &binary->container, entry, &contents, error) &&
                  cubin_open(arena, contents, cubin, error) &&
                  (cubin->sm == sm ||
                   FAIL(error, SASSFIX_BAD_INPUT, "it is for sm_%d but listed as sm_%d", cubin->sm, sm));
    if (!loaded && binary->container.kind != CONTAINER_CUBIN)
        error_add_context(error, "entry %zu", entry);
    return loaded;
}

bool binary_replace(Arena *scratch, const Binary *binary, size_t entry, Bytes contents, Error *error) {
    if (!binary->raw_sm)
        return container_replace(scratch, &binary->container, entry, contents, error);
    uint8_t *copy = malloc(contents.size);
    if (!copy)
        return FAIL(error, SASSFIX_NO_MEMORY, "out of memory");
    free(binary->bare->data);
    *binary->bare = (BareCode){memcpy(copy, contents.data, contents.size), contents.size};
    return true;
}

bool binary_write(Arena *arena, const Binary *binary, Bytes *image, Error *error) {
    if (!binary->raw_sm)
        return container_write(arena, &binary->container, image, error);
    *image = binary->bare->data ? (Bytes){binary->bare->data, binary->bare->size} : binary->container.image;
    return true;
}
