// What two cubins have in common as they stand, so that it need not run.
#pragma once

#include "cubin/cubin.h"

bool identical_parameters(const CubinFunction *a, const CubinFunction *b);

// Code, resources, cluster shape, parameters, constants, and what the loader patches into the code.
bool identical_functions(const CubinFunction *a, const CubinFunction *b);
