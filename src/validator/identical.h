// What two cubins have in common as they stand, so that it need not run.
#pragma once

#include "cubin/cubin.h"

bool identical_parameters(const CubinFunction *a, const CubinFunction *b);

// Code, resources, parameters, constants, and what the loader patches into the code.
bool identical_functions(const CubinFunction *a, const CubinFunction *b);

// The first values of global variables, and the addresses that the loader puts into any data.
bool identical_data(Arena *scratch, const Cubin *a, const Cubin *b);
