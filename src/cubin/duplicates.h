// Functions that differ in their names alone, as many instances of a template do.
#pragma once

#include "cubin/cubin.h"

typedef struct {
    bool is_first; // no earlier function is like it
    uint32_t next; // the next one that is, or 0
} Duplicates;

// By function.
Duplicates *cubin_find_duplicates(Arena *arena, const Cubin *cubin);
