#include "container/header_room.h"

bool is_movable_table_tag(int64_t tag) {
    return tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_VERSYM ||
           tag == DT_VERDEF || tag == DT_VERNEED;
}

static bool is_movable_table(const ElfFile *file, const ElfSection *section) {
    Bytes entries = file->sections.items[elf_file_find_type(file, SHT_DYNAMIC)].data;
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, entries.data + at, sizeof entry);
        if (is_movable_table_tag(entry.d_tag) && entry.d_un.d_ptr == section->header.sh_addr)
            return true;
    }
    return false;
}

static bool is_note_or_interpreter(const ElfSection *section) {
    return section->header.sh_type == SHT_NOTE || !strcmp(section->name, ".interp");
}

// Where the first thing from `offset` on starts, or else `limit`.
static uint64_t next_occupied(const ElfFile *file, uint64_t offset, uint64_t limit) {
    const ElfSection *next = section_from(file, offset);
    if (file->header.e_shoff >= offset)
        limit = MIN(limit, file->header.e_shoff);
    return next ? MIN(limit, next->header.sh_offset) : limit;
}

// The section that is that first thing, if it ends by `limit`.
static const ElfSection *next_section(const ElfFile *file, uint64_t offset, uint64_t limit) {
    const ElfSection *next = section_from(file, offset);
    return next && section_span(next).end <= limit &&
                   next->header.sh_offset == next_occupied(file, offset, limit)
               ? next
               : NULL;
}

bool header_room_find(const ElfFile *file, uint32_t section, size_t count, HeaderRoom *room) {
    *room = (HeaderRoom){0};
    Span table = {file->header.e_phoff, file->header.e_phoff + file->segments.count * sizeof(Elf64_Phdr)};
    uint64_t new_end = table.start + count * sizeof(Elf64_Phdr);
    const Elf64_Phdr *load = segment_holding(file, table);
    if (new_end <= table.end || !load)
        return new_end <= table.end;
    uint64_t limit = MIN(segment_span(load).end, file->image.size);
    if (file->sections.items[section].header.sh_offset >= table.end)
        limit = MIN(limit, file->sections.items[section].header.sh_offset);
    uint64_t first = next_occupied(file, table.end, limit);
    if (first >= new_end)
        return true;

    Span notes = {first, first};
    const ElfSection *next;
    while ((next = next_section(file, notes.end, limit)) && is_note_or_interpreter(next))
        notes.end = section_span(next).end;
    uint64_t slide = align_up(new_end - first, HEADER_ROOM_ALIGNMENT);
    uint64_t wanted = span_size(notes) ? notes.end + slide : new_end;
    Span tables = {notes.end, notes.end};
    while ((next = next_section(file, tables.end, limit)) && next->header.sh_offset < wanted &&
           is_movable_table(file, next))
        tables.end = section_span(next).end;

    uint64_t available = next_occupied(file, tables.end, limit);
    if (available >= wanted)
        *room = (HeaderRoom){notes, slide, tables};
    else if (available >= new_end)
        room->evicted = (Span){notes.start, tables.end};
    return available >= new_end;
}
