// Recognises an instruction by what it computes or what reads it, whichever registers it was given.
#pragma once

#include "isa/kernel.h"

// A hash of the opcode and the modifiers.
uint64_t operation_key(const Instruction *instruction);

// Sets keys[i], for i in [first, end), to a hash of the operation and of those that made its operands, seen
// through moves. It takes the code in order and ignores guards, so equal keys are only strong evidence.
void find_value_keys(const Kernel *kernel, int32_t first, int32_t end, uint64_t *keys);

// The same, with a hash of the operation and of those that read its results.
void find_use_keys(const Kernel *kernel, int32_t first, int32_t end, uint64_t *keys);
