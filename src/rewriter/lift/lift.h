// From a kernel's instructions and registers to the IR.
#pragma once

#include "rewriter/ir/ir.h"

// The kernel must outlive the result. Fails with SASSFIX_TOO_LARGE.
bool lift_function(Arena *arena, const Kernel *kernel, const Cfg *cfg, Function **function, Error *error);

// A shift count, a selector or a factor that has become constant can give an instruction a meaning, or a
// simpler one. If so, the same machine instruction with that meaning takes its place.
bool describe_again(Function *function, Inst *inst);
