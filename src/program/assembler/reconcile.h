// Relates assembled code to the kernel that its text came from.
#pragma once

#include "isa/kernel.h"

// `new_index` gives each original instruction's index in `kernel`, or -1. Sets the places, the stack size
// and the marks that editing would have set. Returns whether the two kernels differ.
bool reconcile_with_original(Kernel *kernel, const Kernel *original, const int32_t *new_index);
