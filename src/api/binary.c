#include "api/binary.h"

#include "isa/arch.h"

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
    VEC_PUSH(arena, &binary->container.entries,
             (ContainerEntry){.sm = arch->sm, .size = image.size, .name = ""});
    return true;
}

bool binary_open(Arena *arena, Bytes image, int raw_sm, Binary *binary, Error *error) {
    *binary = (Binary){.container.image = image, .raw_sm = raw_sm};
    if (raw_sm)
        return open_bare_code(arena, binary, error);
    ContainerEntry entry = {.sm = cubin_sm(image), .size = image.size, .name = ""};
    VEC_PUSH(arena, &binary->container.entries, entry);
    return entry.sm || FAIL(error, SASSFIX_BAD_INPUT, "not a cubin");
}

bool binary_supports(const Binary *binary, size_t entry) {
    const ContainerEntry *item = &binary->container.entries.items[entry];
    return item->kind == ENTRY_CUBIN && arch_find(item->sm);
}

bool binary_load(Arena *arena, const Binary *binary, size_t entry, Cubin *cubin, Error *error) {
    if (binary->raw_sm) {
        cubin_open_raw(arena, binary->container.image, binary->raw_sm, cubin);
        return true;
    }
    (void)entry;
    return cubin_open(arena, binary->container.image, cubin, error);
}
