// Plain loads and stores, in terms that hold on every architecture.
#pragma once

#include "isa/instruction.h"

typedef enum { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_CONSTANT } Space;

typedef struct {
    Space space;
    bool is_store, is_signed;
    bool is_weak;      // no ordering, volatility or coherence is asked for
    bool is_read_only; // through the non-coherent path: nothing writes this memory during the kernel
    unsigned bytes;
    unsigned data, address; // operand indices
} MemoryAccess;

// False for all else: atomics, matrix loads, textures, and accesses with a predicate operand of their own.
bool describe_access(const Instruction *instruction, MemoryAccess *access);

// Whether it might touch the block's shared memory.
bool may_use_shared_memory(const Instruction *instruction);

static inline bool uses_local_memory(const Instruction *instruction) {
    return instruction->opcode == OP_LDL || instruction->opcode == OP_STL;
}
