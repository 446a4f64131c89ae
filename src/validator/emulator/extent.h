// The shapes of grids and blocks.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "isa/arch.h"

static inline uint64_t volume(const uint32_t extent[static 3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

static inline bool is_valid_block(const uint32_t block[static 3]) {
    for (unsigned axis = 0; axis < 3; axis++)
        if (!block[axis] || block[axis] > MAX_BLOCK_THREADS)
            return false;
    return volume(block) <= MAX_BLOCK_THREADS;
}

// Of the point with this linear index, where x runs fastest.
static inline uint32_t coordinate(uint64_t linear, const uint32_t extent[static 3], unsigned axis) {
    for (unsigned i = 0; i < axis; i++)
        linear /= extent[i];
    return linear % extent[axis];
}
