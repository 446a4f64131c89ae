// Seeded random kernels, as SASS text for sass_cubin: packing, stack frames, split accesses, redundant code,
// predicates, branches, loops and calls. Each reads its second parameter and writes its first, and is free of
// undefined behaviour as long as both are aligned and apart.
#pragma once

#include <stdint.h>

#include "base/arena.h"

const char *random_kernel(Arena *arena, int sm, uint64_t seed);
