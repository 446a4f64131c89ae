// The parts of 64-bit sums and comparisons that have no meaning in the IR, for code that runs a loop's
// counter.
#pragma once

#include "rewriter/ir/ir.h"

// What the result is when its instruction's arguments are `arguments`: a carry, the upper word of a sum, or a
// comparison of two numbers whose upper words are equal. False for anything else.
bool evaluate_wide(const Value *result, const uint32_t *arguments, uint32_t *word);
