// What an architecture can do, in the terms in which passes and selection ask.
#pragma once

#include <stdbool.h>

#include "isa/arch.h"

typedef struct {
    bool has_three_input_logic; // any truth table in one instruction, with an immediate too
    bool extracts_any_field;    // in one instruction; otherwise only whole bytes, or a field at either end
    bool multiplies_in_full;    // 32 by 32 bits in one instruction; otherwise 16 by 16
    bool unpacks_any_byte;      // IR_UNPACK takes one instruction for any byte, not just the lowest
    bool converts_fast_in_one;  // CONVERT_ON_FAST_UNIT takes one instruction, not two
    bool has_cluster_rank;      // a shared address has the block's rank in its cluster above bit 23
    unsigned slow_unit_cycles;  // the issue slots that pass while the slow unit does one operation
    unsigned register_banks;
} Features;

Features features_of(const Arch *arch);
