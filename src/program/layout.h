// From a Kernel to the bytes of its section and the maps that let everything else follow the code.
#pragma once

#include "isa/kernel.h"

// Control codes are taken as they are. The resources are the kernel's, with `registers` raised if the code
// needs more. An unedited kernel gives its original bytes. Fails when a branch or a register does not fit.
bool kernel_layout(Arena *arena, const Kernel *kernel, FunctionUpdate *update, Error *error);
