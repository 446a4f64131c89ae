// Remembers decoded words with their memos. The kernels of one library have most of their words in common.
#pragma once

#include "isa/kernel.h"

typedef struct {
    uint32_t tag;   // of the word's hash
    uint32_t entry; // counted from 1
} WordSlot;

// For one thread. Give it a `capacity` and zero the rest, and end it by freeing its arena.
typedef struct {
    uint32_t capacity; // in words; a power of two
    Arena arena;
    ArenaMark before_memos;
    const Arch *arch;
    WordSlot *slots; // twice the capacity
    Instruction *entries;
    uint32_t count;
} WordCache;

// As decode_section, but instructions may come with a shared memo, which lasts until the cache's next use.
// Drop it from one that then gets marks or a target.
size_t decode_section_cached(Arena *arena, WordCache *cache, const Arch *arch, Bytes code,
                             Instructions *instructions);
