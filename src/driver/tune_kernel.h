// The search for one kernel's best plan.
#pragma once

#include "driver/tune.h"
#include "driver/tune_choices.h"

// Modules and buffers are made in `scratch`; `result` is filled from `arena`.
bool tune_kernel(Arena *arena, Arena *scratch, const GpuModule *original, const CubinFunction *kernel,
                 const KernelLaunches *launches, const TuneOptions *options, TunedKernel *result,
                 Error *error);
