// Copies of a function, on which a pass can try a change before it decides.
#pragma once

#include "rewriter/ir/ir.h"

// The copy lives in `arena`, and shares only its source and its machine instructions with the function.
// Blocks keep their numbers, but instructions and values do not.
Function *clone_function(Arena *arena, const Function *function);
