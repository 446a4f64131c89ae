// How sm_30 and sm_35 spread a texture instruction's arguments over its two source operands.
#pragma once

#include "isa/form.h"

// `geometry` is the field that names.isa lists: the array flag, then 1D, 2D, 3D or CUBE.
static inline uint32_t texture_dimensions(uint32_t geometry) {
    return geometry >= 6 ? 3 : geometry / 2 + 1;
}

static inline uint32_t texture_coordinates(uint32_t geometry) {
    return texture_dimensions(geometry) + geometry % 2;
}

// Two derivatives for each coordinate. The offsets share a register with the array index.
static inline uint32_t texture_gradient_arguments(uint32_t geometry, bool has_offsets) {
    return 3 * texture_dimensions(geometry) + (geometry % 2 || has_offsets);
}

static inline uint32_t texture_first_width(uint32_t arguments) {
    return arguments < 4 ? arguments : 4;
}

// A second source that holds no argument still counts as read, as it does for NVIDIA's tools.
static inline uint32_t texture_second_width(uint32_t arguments) {
    return arguments > 4 ? arguments - 4 : 1;
}
