// Remembers decoded shapes with their memos. A word's shape is the word with R0 for its registers, and the
// kernels of one library have nearly all their shapes in common.
#pragma once

#include "decoder/register_fields.h"
#include "isa/kernel.h"

// For one thread. Give it a `capacity` and zero the rest, and end it by freeing its arena.
typedef struct {
    uint32_t capacity; // in shapes; a power of two
    uint32_t count;
    Arena arena;
    const Arch *arch;
    RegisterFields *fields; // by the table's key
    struct Shape **slots;   // twice the capacity
} ShapeCache;

// As decode_section, but instructions may come with a memo that leans on their shape's, and so lasts until
// the cache's next use. Drop it from one that then gets marks or a target.
size_t decode_section_cached(Arena *arena, ShapeCache *cache, const Arch *arch, Bytes code,
                             Instructions *instructions);
