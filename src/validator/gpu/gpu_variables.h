// A module's __device__ variables as inputs and results of a launch on the GPU.
#pragma once

#include "validator/gpu/gpu.h"

// Gives them the values that the module was loaded with.
bool gpu_variables_reset(const GpuModule *module, Error *error);

// What a run has left in them: one for each of the module's variables.
bool gpu_variables_read(Arena *arena, const GpuModule *module, Bytes **values, Error *error);

// Compares those of the same name and size. `*difference` is NULL when they agree.
bool gpu_variables_compare(Arena *arena, const GpuModule *reference, const Bytes *expected,
                           const GpuModule *module, const char **difference, Error *error);
