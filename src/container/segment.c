#include "container/segment.h"

enum { SMALLEST_PAGE = 1 << 12, LARGEST_PAGE = 1 << 16 };
// Each cut costs a program header, so it must free more than this fraction of the section.
enum { MOST_CUTS = 32 };

static const Elf64_Phdr *last_of_type(const ElfFile *file, uint32_t type) {
    const Elf64_Phdr *last = NULL;
    VEC_EACH (segment, &file->segments)
        if (segment->p_type == type)
            last = segment;
    return last;
}

// Segments can shift in the file by multiples of this.
static uint64_t page_size(const ElfFile *file) {
    return file->header.e_machine != EM_X86_64 && last_of_type(file, PT_LOAD)->p_align > SMALLEST_PAGE
               ? LARGEST_PAGE
               : SMALLEST_PAGE;
}

static Span old_place(const SectionHome *home) {
    return section_span(&home->file->sections.items[home->section]);
}

SectionHome segment_keep(Arena *arena, const ElfFile *file, uint32_t section) {
    const Elf64_Shdr *header = &file->sections.items[section].header;
    SectionHome home = {file,
                        section,
                        header->sh_offset,
                        header->sh_addr,
                        header->sh_size,
                        file->image.size,
                        .table_offset = file->header.e_phoff,
                        .section_table_offset = file->header.e_shoff};
    VEC_EACH (segment, &file->segments)
        VEC_PUSH(arena, &home.segments, *segment);
    return home;
}

uint64_t home_offset(const SectionHome *home, uint64_t offset) {

    if (span_holds(home->room.evicted, offset))
        return home->evicted_offset + (offset - home->room.evicted.start);
    uint64_t moved = offset + (span_holds(home->room.slid, offset) ? home->room.slide : 0);
    VEC_EACH (shift, &home->shifts)
        moved += offset >= shift->offset ? shift->change : 0;
    return moved;
}

uint64_t home_address_change(const SectionHome *home, uint64_t offset) {
    if (span_holds(home->room.slid, offset))
        return home->room.slide;
    return span_holds(home->room.evicted, offset) ? home->evicted_address_change : 0;
}

// Makes the program headers follow what they describe.
static void update_segments(SectionHome *home) {
    VEC_EACH (segment, &home->segments) {
        uint64_t change = segment->p_type == PT_LOAD ? 0 : home_address_change(home, segment->p_offset);
        segment->p_vaddr += change;
        segment->p_paddr += change;
        uint64_t offset = home_offset(home, segment->p_offset);
        if (segment->p_type == PT_LOAD && offset != segment->p_offset)
            segment->p_align = MIN(segment->p_align, page_size(home->file));
        segment->p_offset = offset;
    }
}

static void shift_tables(SectionHome *home) {
    home->table_offset = home_offset(home, home->table_offset);
    home->section_table_offset = home_offset(home, home->section_table_offset);
    home->file_size = home_offset(home, home->file_size);
}

// A program that appends data to its own file may know where that is.
static bool has_appended_data(const ElfFile *file) {
    uint64_t end = file->header.e_shoff + file->sections.count * sizeof(Elf64_Shdr);
    VEC_EACH (section, &file->sections)
        if (section->data.size)
            end = MAX(end, section_span(section).end);
    for (; end < file->image.size; end++)
        if (file->image.data[end])
            return true;
    return false;
}

bool segment_can_extend(const ElfFile *file, uint32_t section) {
    Span place = section_span(&file->sections.items[section]);
    const Elf64_Phdr *load = segment_holding(file, place);
    return load && load == last_of_type(file, PT_LOAD) && segment_span(load).end == place.end &&
           load->p_memsz == load->p_filesz;
}

SectionHome segment_extend(Arena *arena, const ElfFile *file, uint32_t section, uint64_t size) {
    SectionHome home = segment_keep(arena, file, section);
    uint64_t end = old_place(&home).end, step = HEADER_ROOM_ALIGNMENT;
    VEC_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_offset >= end)
            step = page_size(file);
    uint64_t added = align_up(size - home.size, step);
    Elf64_Phdr *load = &home.segments.items[last_of_type(file, PT_LOAD) - file->segments.items];
    load->p_filesz += added;
    load->p_memsz += added;
    home.size += added;
    VEC_PUSH(arena, &home.shifts, (Shift){end, (int64_t)added});
    shift_tables(&home);
    update_segments(&home);
    return home;
}

// Failing all else, the dynamic loader lets a library have its program headers anywhere.
static bool is_library(const ElfFile *file) {
    return file->header.e_type == ET_DYN && !last_of_type(file, PT_INTERP) && !last_of_type(file, PT_PHDR);
}

bool segment_can_move(const ElfFile *file, uint32_t section) {
    HeaderRoom room;
    return segment_holding(file, section_span(&file->sections.items[section])) &&
           (header_room_find(file, section, file->segments.count + 1, &room) || is_library(file));
}

static bool can_be_cut(const SectionHome *home, const Elf64_Phdr *load) {
    VEC_EACH (segment, &home->file->segments)
        if (segment != load && spans_overlap(segment_span(segment), old_place(home)))
            return false;
    return load->p_memsz == load->p_filesz && !has_appended_data(home->file);
}

static void add_piece(Arena *arena, SectionHome *home, const Elf64_Phdr *load, Span part) {
    Elf64_Phdr piece = *load;
    piece.p_offset = part.start;
    piece.p_vaddr += part.start - load->p_offset;
    piece.p_paddr += part.start - load->p_offset;
    piece.p_filesz = piece.p_memsz = span_size(part);
    if (part.start < part.end)
        VEC_PUSH(arena, &home->segments, piece);
}

// Splits the segment around the gaps between the kept parts, and takes the gaps out of the file.
static void cut_gaps(Arena *arena, SectionHome *home, const Elf64_Phdr *load) {
    Span place = old_place(home), rest = segment_span(load);
    uint64_t page = page_size(home->file);
    for (size_t i = 0; i <= home->kept.count; i++) {
        Span gap = {i ? home->kept.items[i - 1].end : place.start,
                    i < home->kept.count ? home->kept.items[i].start : place.end};
        uint64_t removed = span_size(gap) / page * page;
        if (removed <= span_size(place) / MOST_CUTS)
            continue;
        VEC_PUSH(arena, &home->shifts, (Shift){gap.end, -(int64_t)removed});
        add_piece(arena, home, load, (Span){rest.start, gap.start});
        rest.start = gap.end;
    }
    const ElfSection *next = section_from(home->file, place.end);
    if (rest.start == place.end && next && next->header.sh_offset < rest.end)
        rest.start = next->header.sh_offset; // strip expects a segment to start with a section
    add_piece(arena, home, load, rest);
}

// Returns the index of the new segment, which is still empty. Loadable ones go in the order of their
// addresses.
static size_t list_segments(Arena *arena, SectionHome *home, bool with_cuts) {
    const ElfFile *file = home->file;
    const Elf64_Phdr *load = segment_holding(file, old_place(home)), *last = last_of_type(file, PT_LOAD);
    size_t added = 0;
    home->segments.count = home->shifts.count = 0;
    VEC_EACH (segment, &file->segments) {
        if (segment == load && with_cuts && can_be_cut(home, load))
            cut_gaps(arena, home, load);
        else
            VEC_PUSH(arena, &home->segments, *segment);
        if (segment == last) {
            added = home->segments.count;
            VEC_PUSH(arena, &home->segments, (Elf64_Phdr){0});
        }
    }
    return added;
}

static uint64_t end_of_addresses(const ElfFile *file) {
    uint64_t end = 0;
    VEC_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD)
            end = MAX(end, segment->p_vaddr + segment->p_memsz);
    return end;
}

// The new segment holds the program headers if they have no room, what they evicted, and the section.
static Elf64_Phdr fill_new_segment(SectionHome *home, bool holds_table) {
    const ElfFile *file = home->file;
    uint64_t page = page_size(file), start = align_up(home->file_size, HEADER_ROOM_ALIGNMENT), end = start;
    if (holds_table) {
        home->table_offset = start;
        end += home->segments.count * sizeof(Elf64_Phdr);
    }
    Span evicted = home->room.evicted;
    if (span_size(evicted)) {
        start = home->evicted_offset = start + evicted.start % HEADER_ROOM_ALIGNMENT;
        end = start + span_size(evicted);
    }
    uint64_t address = align_up(end_of_addresses(file), page) + start % page;
    if (span_size(evicted)) {
        const Elf64_Phdr *first = segment_holding(file, (Span){file->header.e_phoff, file->header.e_phoff});
        home->evicted_address_change = address - (first->p_vaddr + (evicted.start - first->p_offset));
    }
    home->offset = align_up(end, HEADER_ROOM_ALIGNMENT);
    home->address = address + (home->offset - start);
    home->file_size = home->offset + home->size;
    uint64_t size = home->file_size - start;
    return (Elf64_Phdr){PT_LOAD, PF_R, start, address, address, size, size, page};
}

SectionHome segment_move(Arena *arena, const ElfFile *file, uint32_t section, uint64_t size, Spans kept) {
    SectionHome home = segment_keep(arena, file, section);
    home.size = size;
    home.kept = kept;
    HeaderRoom room;
    size_t added = list_segments(arena, &home, true);
    if (!header_room_find(file, section, home.segments.count, &room) &&
        header_room_find(file, section, file->segments.count + 1, &room))
        added = list_segments(arena, &home, false);
    bool has_room = header_room_find(file, section, home.segments.count, &room);
    shift_tables(&home);
    home.room = room;
    Elf64_Phdr segment = fill_new_segment(&home, !has_room);
    update_segments(&home);
    home.segments.items[added] = segment;
    if (kept.count) {
        home.section_table_offset = align_up(home.file_size, 8);
        home.file_size = home.section_table_offset + home_section_table_size(&home);
    }
    return home;
}
