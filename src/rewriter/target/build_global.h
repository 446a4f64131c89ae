// Widening of global, generic and shared accesses.
#pragma once

#include "rewriter/analysis/analysis.h"
#include "rewriter/target/build.h"

// Equal bases make addresses differ by exactly the difference of their offsets.
typedef struct {
    ValueId values[6]; // of its registers: the base, the uniform base and the descriptor
    uint16_t suffixes[MAX_SUFFIXES];
} AddressBase;

// Kepler's LDG has no displacement, so this sees through the 64-bit additions of constants that feed it.
AddressBase split_address(const Analysis *analysis, int32_t index, const MemoryAccess *access,
                          int64_t *offset);

// Whether they are the same operation, with the same cache and ordering modifiers, at any size.
bool differ_in_size_only(const Instruction *a, const Instruction *b);

// Whether accesses to memory may move across an instruction that describe_access does not describe.
bool is_transparent_to_memory(const Arch *arch, const Instruction *instruction);

// The access `like`, for the `bytes` aligned bytes that start `skipped` bytes before its own. Its registers
// start at `data`. A load may use the pair there for its address.
void build_widened(Builder *builder, const Instruction *like, unsigned skipped, unsigned bytes,
                   unsigned data);
