// A kernel's own tests of alignment: branches that are decided by whether a pointer's low bits are zero.
// They tell which code an aligned launch runs. They prove nothing, since a rewrite must hold on every path.
#pragma once

#include "rewriter/ir/ir.h"

// By block: whether only threads that passed such a test reach it. NULL if the kernel has none.
const bool *find_aligned_paths(Arena *arena, const Function *function);
