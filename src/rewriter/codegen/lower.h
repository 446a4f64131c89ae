// From the IR back to a kernel: selection, register allocation, its check, and emission.
#pragma once

#include "rewriter/ir/ir.h"

typedef struct {
    bool coalesces;     // the compiler's own copies go where one side can be renamed
    bool spreads;       // short-lived values of changed blocks take turns in the free registers
    bool ignores_hints; // every register is chosen anew
    bool may_spill;
} LoweringOptions;

// The kernel's edits are marked for control_rebuild. With no change to the function and no option, it is the
// source. Fails with SASSFIX_TOO_LARGE when Function.register_budget is not enough.
bool lower_function(Function *function, const LoweringOptions *options, Kernel *kernel, Error *error);
