// After allocation: removes moves of a number into a register that holds it already, as the compiler often
// makes on both sides of the test before a loop.
#pragma once

#include "rewriter/codegen/allocate.h"

void remove_redundant_moves(const Function *function, const Allocation *allocation);
