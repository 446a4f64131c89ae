// A text section as a flat list of instructions.
#pragma once

#include "isa/kernel.h"

// Decodes the instruction at `offset`, or after the control word there, and moves past it. False at the end.
bool decode_next(const Arch *arch, Bytes code, uint32_t *offset, Instruction *instruction);

// Every instruction in order, padding included and control words left out. Each has its offset in `origin`
// and its control code; targets are still byte offsets in their operands. Bytes after the last whole word
// are ignored. Returns how many instructions are unknown.
size_t decode_section(Arena *arena, const Arch *arch, Bytes code, Instructions *instructions);

// In such a list, the instruction that runs when control goes to `offset`: the one there, or the one after
// the control word there. -1 for any other offset.
int32_t section_index_at(const Arch *arch, const Instructions *instructions, uint64_t offset);
