#include "container/segment.h"

enum { SECTION_ALIGNMENT = 16, SMALLEST_PAGE = 1 << 12, LARGEST_PAGE = 1 << 16 };

static const Elf64_Phdr *last_of_type(const ElfFile *file, uint32_t type) {
    const Elf64_Phdr *last = NULL;
    VEC_EACH (segment, &file->segments)
        if (segment->p_type == type)
            last = segment;
    return last;
}

// The table of program headers has no room to grow, so the new segment takes over one that loading does
// not need. The notes themselves stay, in their sections.
static const Elf64_Phdr *find_spare(const ElfFile *file) {
    const Elf64_Phdr *property = last_of_type(file, PT_GNU_PROPERTY);
    const Elf64_Phdr *spare = last_of_type(file, PT_NULL);
    VEC_EACH (segment, &file->segments)
        if (!spare && property && segment->p_type == PT_NOTE && segment->p_offset == property->p_offset &&
            segment->p_filesz == property->p_filesz)
            spare = segment;
    return spare ? spare : last_of_type(file, PT_NOTE);
}

// Without a spare header the table itself must move. The dynamic loader allows that of a library, but older
// kernels do not of an executable.
bool segment_can_be_added(const ElfFile *file) {
    bool is_library =
        file->header.e_type == ET_DYN && !last_of_type(file, PT_PHDR) && !last_of_type(file, PT_INTERP);
    return last_of_type(file, PT_LOAD) && (find_spare(file) || is_library);
}

static bool holds_only(const Elf64_Phdr *segment, const Elf64_Shdr *section) {
    return segment->p_offset == section->sh_offset && segment->p_filesz == section->sh_size &&
           segment->p_memsz == section->sh_size;
}

SectionHome segment_plan(Arena *arena, const ElfFile *file, uint32_t section, uint64_t size,
                         bool abandon_old) {
    const ElfSection *old = &file->sections.items[section];
    const Elf64_Phdr *last = last_of_type(file, PT_LOAD);
    bool reuses = abandon_old && holds_only(last, &old->header);
    const Elf64_Phdr *spare = reuses ? last : find_spare(file);
    bool ends_file = reuses && old->header.sh_offset + old->data.size == file->image.size;
    uint64_t end = 0;
    VEC_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment != spare)
            end = MAX(end, segment->p_vaddr + segment->p_memsz);
    Elf64_Phdr added = {.p_type = PT_LOAD, .p_flags = PF_R};
    added.p_align = last->p_align > SMALLEST_PAGE ? LARGEST_PAGE : SMALLEST_PAGE;
    added.p_offset = ends_file ? old->header.sh_offset : align_up(file->image.size, SECTION_ALIGNMENT);
    added.p_vaddr = added.p_paddr = align_up(end, added.p_align) + added.p_offset % added.p_align;
    uint64_t table_size = spare ? 0 : (file->segments.count + 1) * sizeof added;
    added.p_filesz = added.p_memsz = table_size + size;
    SectionHome home = {.offset = added.p_offset + table_size,
                        .address = added.p_vaddr + table_size,
                        .size = size,
                        .table_offset = spare ? file->header.e_phoff : added.p_offset};
    VEC_EACH (segment, &file->segments) { // loadable segments must stay in the order of their addresses
        if (segment != spare)
            VEC_PUSH(arena, &home.segments, *segment);
        if (segment == last)
            VEC_PUSH(arena, &home.segments, added);
    }
    return home;
}

void segment_write(const ElfFile *file, uint32_t section, const SectionHome *home, uint8_t *output) {
    Elf64_Ehdr header = file->header;
    header.e_phoff = home->table_offset;
    header.e_phnum = home->segments.count;
    memcpy(output, &header, sizeof header);
    memcpy(output + header.e_phoff, home->segments.items, home->segments.count * sizeof(Elf64_Phdr));
    Elf64_Shdr moved = file->sections.items[section].header;
    moved.sh_offset = home->offset;
    moved.sh_addr = home->address;
    moved.sh_size = home->size;
    memcpy(output + header.e_shoff + section * sizeof moved, &moved, sizeof moved);
}
