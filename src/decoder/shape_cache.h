// Remembers decoded shapes with their memos. A word's shape is the word with R0 for its registers, and the
// kernels of one library have nearly all their shapes in common.
#pragma once

#include "decoder/register_fields.h"
#include "isa/kernel.h"

// For one thread. Give it a `capacity` and zero the rest, and end it by freeing its arena.
typedef struct ShapeCache {
    uint32_t capacity; // in shapes; a power of two
    uint32_t count;
    Arena arena;
    const Arch *arch;
    RegisterFields *fields; // by the table's key
    struct Shape **slots;   // twice the capacity
} ShapeCache;

// These marks make an instruction mean more than its word says.
static inline bool may_share_memo(const Instruction *instruction) {
    return !(instruction->marks & (INSTRUCTION_PINNED | INSTRUCTION_RELOCATED | INSTRUCTION_INDIRECT_CALL));
}

// As decode_section, but instructions have their shape's parts and memo, or ones that lean on them. Those
// last until the next section is decoded. Drop the memo of an instruction that may then no longer share it.
size_t decode_section_cached(Arena *arena, ShapeCache *cache, const Arch *arch, Bytes code,
                             Instructions *instructions);

// Gives a new or changed instruction such a memo, and parts that last as long. False, with nothing changed,
// unless its word has a shape and decodes to just what the instruction says.
bool adopt_shape(const Kernel *kernel, Instruction *instruction);
