// Checks that a function is in well-formed SSA.
#pragma once

#include "rewriter/ir/ir.h"

// Looks at edges, dominance, use lists, phis, files and the number of inputs. The error names the fault, its
// block, and its instruction by operation and place.
bool verify_function(const Function *function, Error *error);
