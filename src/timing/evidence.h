// Which instructions the tables of latency.c are confirmed for.
#pragma once

#include "timing/latency.h"

Evidence evidence_for(const Arch *arch, const Instruction *instruction, const Traits *traits);

Subqueue subqueue_for(const Arch *arch, const Instruction *instruction);

// Whether tests/timing/hardware has measurements of the opcode on sm_90.
bool is_probed(Opcode opcode);
