// Writes allocated IR out as a kernel. An instruction that is just as the compiler left it keeps its bits and
// its control code, and all others are marked for control_rebuild.
#pragma once

#include "rewriter/codegen/allocate.h"

// Every instruction but the phis and IR_ENTRY must have its machine instruction.
bool emit_kernel(const Function *function, const Allocation *allocation, Kernel *kernel, Error *error);
