// Updates that move code without knowing any instruction, for testing the cubin writer.
#pragma once

#include "cubin/cubin.h"

// Puts `gap` zero bytes before the code at `at`; with no gap, it is the identity. The result cannot run.
FunctionUpdate update_with_gap(Arena *arena, const CubinFunction *function, uint32_t at, uint32_t gap);
// The same for every function that can be moved.
FunctionUpdate *updates_with_gap(Arena *arena, const Cubin *cubin, uint32_t at, uint32_t gap);
// The update that takes such a gap out again, given the function that has it.
FunctionUpdate update_without_gap(Arena *arena, const CubinFunction *function, uint32_t at, uint32_t gap);
