// From a function's bytes to a Kernel, whose code can be edited and moved.
#pragma once

#include "isa/kernel.h"

enum { MAX_KERNEL_INSTRUCTIONS = 1 << 21 };

// Every code address becomes Instruction.target: branches, SSY and the like, calls, LEPC, and the MOV of a
// return address, which is also marked PINNED and RELOCATED because its immediate is no constant. Fails with
// SASSFIX_UNSUPPORTED and the reason when the code cannot be moved safely, or SASSFIX_TOO_LARGE.
bool kernel_read(Arena *arena, const Arch *arch, const CubinFunction *function, Kernel *kernel, Error *error);

// For analysis alone: also accepts code that must not move, and takes an indirect call for an external one.
bool kernel_read_for_analysis(Arena *arena, const Arch *arch, const CubinFunction *function, Kernel *kernel,
                              Error *error);
