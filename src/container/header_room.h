// Room for more program headers. The table must stay at the start of the file for strip and for older
// kernels, so what follows it gives way: notes, the interpreter's name and the dynamic loader's tables, which
// only headers point to.
#pragma once

#include "container/span.h"

typedef struct {
    // The notes go only `slide` bytes up if they can, because a core dump holds just the first page.
    Span slid;
    uint64_t slide;
    Span evicted; // has to go elsewhere
} HeaderRoom;

// What gives way keeps its offset modulo this.
enum { HEADER_ROOM_ALIGNMENT = 64 };

// For a table of `count` headers. `section` never gives way. On failure `room` is left empty.
bool header_room_find(const ElfFile *file, uint32_t section, size_t count, HeaderRoom *room);

// Whether a dynamic entry with this tag holds the address of a table that can be evicted.
bool is_movable_table_tag(int64_t tag);
