// Compares instructions whose meaning the IR does not hold in full.
#pragma once

#include "rewriter/ir/ir.h"

// Whether both have the same machine instruction, apart from its guard and the numbers of its registers, with
// their operands and results in the same places. For equal operands, pure ones then have equal results.
bool same_machine_operation(const Inst *a, const Inst *b);

// Equal for all instructions of which that holds.
uint32_t hash_machine_operation(const Inst *inst);
