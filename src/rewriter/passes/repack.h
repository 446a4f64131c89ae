// The clear-up after other passes.
#pragma once

#include "rewriter/passes/pass.h"

// The pipeline says the same of the copies that the allocator removes.
#define REPACK_FAULT "values are copied, or unpacked and packed again"
#define REPACK_SOURCE_FIX "move whole words, and unpack only the fields that are computed with"

// Repacks, folds and removes dead code, with no remarks. Returns whether it changed the function.
bool clear_up(Function *function, const Target *target);
