// What the separately compiled functions that a kernel calls need of its launch.
#pragma once

#include "isa/kernel.h"

// Whether all of them, and all that they call, are in the module and neither touch shared memory nor may wait
// for other blocks. False also when there is too much code to look through.
bool are_callees_plain(Arena *arena, const Cubin *cubin, const Kernel *kernel);
