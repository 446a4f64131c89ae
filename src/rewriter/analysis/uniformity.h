// Which values may differ between the lanes of a warp. This is a guess for the cost model, and proves
// nothing.
#pragma once

#include "rewriter/ir/ir.h"

// By value: it is computed from threadIdx.x, the lane, local memory or an atomic, or chosen by a branch on
// such a value.
bool *find_varying_values(Arena *arena, const Function *function);
