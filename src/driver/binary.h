// Any input as a list of cubins: a container, or bare code.
#pragma once

#include "container/container.h"
#include "cubin/cubin.h"

typedef struct {
    Container container;   // for bare code, one made-up entry
    int raw_sm;            // 0 unless it is bare code
    struct BareCode *bare; // its replacement
} Binary;

bool binary_open(Arena *arena, Bytes image, int raw_sm, Binary *binary, Error *error);

// Whether the entry is a cubin for `sm`, or with 0, for any architecture.
bool binary_is_cubin(const Binary *binary, size_t entry, int sm);

// Whether the entry is a cubin for an architecture that sassfix knows.
bool binary_supports(const Binary *binary, size_t entry);

bool binary_load(Arena *arena, const Binary *binary, size_t entry, Cubin *cubin, Error *error);

// Opens what cubin_write made of one of its cubins.
bool binary_reopen(Arena *arena, const Binary *binary, Bytes contents, Cubin *cubin, Error *error);

// As container_replace and container_write.
bool binary_replace(Arena *scratch, const Binary *binary, size_t entry, Bytes contents, Error *error);
bool binary_write(Arena *arena, const Binary *binary, Bytes *image, Error *error);
