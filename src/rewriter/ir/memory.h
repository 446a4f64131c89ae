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

bool describe_memory_unit(const Instruction *instruction, MemoryAccess *access);

static inline bool may_be_access(const Instruction *instruction) {
    // Kepler's LDG goes through the texture unit.
    const unsigned units = 1 << UNIT_CONSTANT | 1 << UNIT_LOAD | 1 << UNIT_STORE | 1 << UNIT_TEXTURE;
    return units >> instruction->form->unit & 1;
}

// False for all else: atomics, matrix loads, textures, and accesses with a predicate operand of their own.
static inline bool describe_access(const Instruction *instruction, MemoryAccess *access) {
    return may_be_access(instruction) && describe_memory_unit(instruction, access);
}

// How far a shared address shifts its base register to the left.
static inline unsigned base_shift(const Operand *address) {
    return has_suffix(address, MOD_X4)    ? 2
           : has_suffix(address, MOD_X8)  ? 3
           : has_suffix(address, MOD_X16) ? 4
                                          : 0;
}

// Whether it takes a memory address, atomics and copies included. An unfamiliar kind counts as shared.
bool reaches_memory(const Instruction *instruction, Space *space);

// Whether it lets a thread see what other blocks write while it runs: an atomic with a result, a volatile or
// coherent load, or a fence that makes plain loads read anew.
bool may_poll_memory(const Instruction *instruction);

static inline bool uses_local_memory(const Instruction *instruction) {
    return instruction->opcode == OP_LDL || instruction->opcode == OP_STL;
}

// Whether two accesses have the same operation, addressing mode, cache and ordering, at any size.
bool differ_in_size_only(const Instruction *a, const Instruction *b);

// Kepler's LDG does, and then has no displacement.
static inline bool loads_through_texture_unit(const Instruction *instruction) {
    return instruction->form->unit == UNIT_TEXTURE;
}
