// The difference between a rewritten kernel and its original.
#pragma once

#include "isa/kernel.h"

// Lines that start with '-', '+', ' ' for context or '.' for a gap. All offsets are the original's.
const char *kernel_diff(Arena *arena, const Kernel *rewritten);
