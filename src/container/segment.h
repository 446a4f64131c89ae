// Gives a section of a linked file more room, while host code and data keep their addresses.
#pragma once

#include "container/header_room.h"

// The file's bytes from `offset` on lie `change` further.
typedef struct {
    uint64_t offset;
    int64_t change;
} Shift;

// A plan for the new file.
typedef struct {
    const ElfFile *file;
    uint32_t section;
    uint64_t offset, address, size; // of the section
    uint64_t file_size;

    VEC(Shift) shifts;
    VEC(Elf64_Phdr) segments;
    uint64_t table_offset; // of the program headers
    HeaderRoom room;
    uint64_t evicted_offset, evicted_address_change;
    Spans kept;
    uint64_t section_table_offset;
} SectionHome;

// The section stays as it is.
SectionHome segment_keep(Arena *arena, const ElfFile *file, uint32_t section);

// It grows at its address, which takes a section that ends the last segment.
bool segment_can_extend(const ElfFile *file, uint32_t section);
SectionHome segment_extend(Arena *arena, const ElfFile *file, uint32_t section, uint64_t size);

// It moves to a read-only segment past the end of everything else, and its old place is cut out of the file.
// The parts in `kept`, which are in order, stay at their addresses too.
bool segment_can_move(const ElfFile *file, uint32_t section);
SectionHome segment_move(Arena *arena, const ElfFile *file, uint32_t section, uint64_t size, Spans kept);

// Where the old file's byte lies in the new one.
uint64_t home_offset(const SectionHome *home, uint64_t offset);
// How far its address moved, to make room for program headers.
uint64_t home_address_change(const SectionHome *home, uint64_t offset);

// Writes all but the section's contents and the kept parts. `output` has `file_size` bytes, all zero.
void home_write(const SectionHome *home, uint8_t *output);
// How much home_write appends at `section_table_offset` when there are kept parts.
uint64_t home_section_table_size(const SectionHome *home);
