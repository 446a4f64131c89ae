// The shapes of grids and blocks.
#pragma once

#include <stdint.h>

enum { MAX_BLOCK_THREADS = 1024 };

static inline uint64_t volume(const uint32_t extent[static 3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}
