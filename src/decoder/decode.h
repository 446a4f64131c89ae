// Bits to instructions.
#pragma once

#include "isa/instruction.h"

// `offset` is the word's place in its section, which branches are relative to. Returns false, leaving
// OP_UNKNOWN, unless a row explains every bit. Before sm_70 the caller fills in the control code.
// The instruction lasts as long as `parts`.
bool decode_instruction(const Arch *arch, Word word, uint32_t offset, Parts *parts, Instruction *instruction);
