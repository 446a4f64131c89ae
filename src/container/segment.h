// Moves a section of a linked file into a read-only segment of its own, past the end of everything else.
#pragma once

#include "cubin/elf_file.h"

typedef struct {
    uint64_t offset, address, size; // of the section
    uint64_t table_offset;          // of the program headers
    VEC(Elf64_Phdr) segments;
} SectionHome;

bool segment_can_be_added(const ElfFile *file);

// With `abandon_old`, nothing refers to the section's old place, so a segment that it had alone is reused.
SectionHome segment_plan(Arena *arena, const ElfFile *file, uint32_t section, uint64_t size,
                         bool abandon_old);

// Writes the headers into a copy of the file. The section's contents are left to the caller.
void segment_write(const ElfFile *file, uint32_t section, const SectionHome *home, uint8_t *output);
