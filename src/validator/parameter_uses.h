// Guesses what a kernel's parameters are from how its code uses them.
#pragma once

#include "isa/kernel.h"

typedef enum {
    USE_DATA,    // any bits will do
    USE_SIZE,    // it reaches a comparison or an address
    USE_FLOAT,   // also each word of a double
    USE_POINTER, // both words of one
} ParameterUse;

// One for each 32-bit word of the parameters. `code` is the function's.
ParameterUse *find_parameter_uses(Arena *arena, const CubinFunction *function, const Instructions *code);
