// The ways in which a host file reaches its fatbins. The CUDA runtime goes through the pointer in a wrapper,
// which can be changed. Code that takes any other way may have a fatbin's address and size built in.
#pragma once

#include "container/span.h"

// Covers a fatbin that stayed behind when its section moved, so that strip keeps it.
#define PINNED_SECTION ".sassfix.pinned"

// A place in the file that holds an address.
typedef struct {
    uint64_t offset, address;
} Pointer;
typedef VEC(Pointer) Pointers;

// In a linked file.
Pointers find_wrapper_pointers(Arena *arena, const ElfFile *file);

// The parts of the section that a linked file or an object reaches in other ways, as offsets from its start.
// A constant that only looks like such an address counts too.
Spans find_direct_references(Arena *arena, const ElfFile *file, uint32_t section);

// The offset in the symbol's section of a byte near the one that an object's relocation means, and not before
// it: a PC-relative addend points up to eight bytes short.
static inline uint64_t relocation_target(const ElfSymbol *symbol, const Elf64_Rela *entry) {
    return symbol->entry.st_value + entry->r_addend + 8;
}
