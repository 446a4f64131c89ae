// Recognises an instruction by what it computes or what reads it, whichever registers it was given.
#pragma once

#include "program/cfg.h"

// A hash of the opcode and the modifiers.
uint64_t operation_key(const Instruction *instruction);

// By instruction, in [first, end): a hash of the operation and of those that made its operands, seen through
// moves. It follows one path to each block and ignores guards, so equal keys are only strong evidence.
uint64_t *find_value_keys(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t first, int32_t end);

// The same, with a hash of the operation and of those that read its results.
uint64_t *find_use_keys(Arena *arena, const Kernel *kernel, int32_t first, int32_t end);
