// The clear-up after other passes.
#pragma once

#include "rewriter/passes/pass.h"

// Repacks, folds and removes dead code, with no remarks. Returns whether it changed the function.
bool clear_up(Function *function, const Target *target);
