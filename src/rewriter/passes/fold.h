// The parts of constant folding that repacking uses too.
#pragma once

#include "rewriter/passes/pass.h"

// The pass without its remark.
Changes fold_constants(Function *function);

// Whether every use of the value can take the number at no cost, so that its instruction can go.
bool can_forward_constant(Function *function, const Value *value, uint32_t number);
