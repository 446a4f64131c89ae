// Which of a multiprocessor's units an instruction keeps busy.
#pragma once

#include "rewriter/ir/ir.h"

// The unit for conversions and transcendental functions.
static inline bool uses_slow_unit(const Inst *inst) {
    if (inst->op == IR_TO_FLOAT)
        return inst->control == CONVERT_ON_SLOW_UNIT;
    return inst->machine && inst->machine->form->unit == UNIT_SFU;
}
