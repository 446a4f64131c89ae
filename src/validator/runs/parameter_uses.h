// Guesses what a kernel's parameters are from how its code uses them.
#pragma once

#include "isa/kernel.h"

typedef enum {
    USE_DATA,    // any bits will do
    USE_SIZE,    // it reaches a comparison or an address
    USE_BOUND,   // it is compared by itself, so it is not the upper half of a 64-bit size
    USE_FLOAT,   // also each word of a double
    USE_POINTER, // both words of one
} ParameterUse;

typedef struct {
    ParameterUse use;
    uint8_t access_sizes; // for a pointer's first word, the sizes of the accesses through it, ORed together
} ParameterWord;

// Bare code does not state its parameters, and gets a usual amount.
size_t assumed_parameter_bytes(const CubinFunction *function);

// One for each 32-bit word of the parameters.
ParameterWord *find_parameter_uses(Arena *arena, const Kernel *kernel);
