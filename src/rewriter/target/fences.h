#pragma once

#include "rewriter/ir/ir.h"

// The last barrier, fence or flush of a cache in the order of the code, or NULL.
const Inst *find_last_fence(const Function *function);
