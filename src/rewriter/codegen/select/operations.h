// Selection of everything but loads and stores.
#pragma once

#include "rewriter/ir/ir.h"

// How many machine instructions the operation takes, or 0 if it cannot be selected. `use`, unless it is NULL,
// is one of its inputs, which counts as reading `value`.
unsigned operation_length(const Arch *arch, const Inst *inst, const Arg *use, const Value *value);

// Its guard, if it has one, must be a general predicate. The instruction may be replaced.
bool select_operation(Function *function, Inst *inst);
