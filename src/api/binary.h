// Any input as a list of cubins: a container, or bare code.
#pragma once

#include "container/container.h"
#include "cubin/cubin.h"

typedef struct {
    Container container; // for bare code, one made-up entry
    int raw_sm;          // 0 unless it is bare code
} Binary;

bool binary_open(Arena *arena, Bytes image, int raw_sm, Binary *binary, Error *error);

// Whether the entry is a cubin for an architecture that sassfix knows.
bool binary_supports(const Binary *binary, size_t entry);

bool binary_load(Arena *arena, const Binary *binary, size_t entry, Cubin *cubin, Error *error);
