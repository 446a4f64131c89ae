// The timing probe is written for sm_90. This reads its text as another architecture's.
#pragma once

#include "base/arena.h"
#include "isa/instruction.h"

static inline bool has_uniform_registers(const Arch *arch) {
    return arch->sm >= 75;
}

// The offsets in constant bank 0 are sm_90's. False if the architecture lacks the instruction.
bool try_probe_text(Arena *arena, const Arch *arch, const char *text, Instruction *instruction);

// The same, but aborts.
Instruction parse_probe_text(Arena *arena, const Arch *arch, const char *text);

// For the code around a pair, which every architecture must have. Where there are no uniform registers, R28
// to R37 stand in for UR48 to UR57.
Instruction parse_harness_text(Arena *arena, const Arch *arch, const char *text);
