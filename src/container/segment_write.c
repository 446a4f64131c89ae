// Carries out a plan of segment.c: copies the file, and corrects its headers.
#include "container/references.h"
#include "container/segment.h"

static void copy_span(const SectionHome *home, Span span, uint8_t *output) {
    memcpy(output + home_offset(home, span.start), home->file->image.data + span.start, span_size(span));
}

static void copy_contents(const SectionHome *home, uint8_t *output) {
    Bytes image = home->file->image;
    Span place = section_span(&home->file->sections.items[home->section]);
    memcpy(output, image.data, place.start);
    copy_span(home, (Span){place.end, image.size}, output);
    copy_span(home, home->room.slid, output);
    copy_span(home, home->room.evicted, output);
}

static void write_segments(const SectionHome *home, uint8_t *output) {
    for (size_t index = 0; index < home->segments.count; index++) {
        Elf64_Phdr segment = home->segments.items[index];
        if (segment.p_type == PT_PHDR)
            segment.p_filesz = segment.p_memsz = home->segments.count * sizeof segment;
        memcpy(output + home->table_offset + index * sizeof segment, &segment, sizeof segment);
    }
}

static void follow_dynamic_tables(const SectionHome *home, uint8_t *output) {
    const ElfFile *file = home->file;
    Span entries = section_span(&file->sections.items[elf_file_find_type(file, SHT_DYNAMIC)]);
    for (uint64_t at = entries.start; at + sizeof(Elf64_Dyn) <= entries.end; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, file->image.data + at, sizeof entry);
        if (!is_movable_table_tag(entry.d_tag))
            continue;
        VEC_EACH (table, &file->sections)
            if (table->header.sh_addr == entry.d_un.d_ptr && table->data.size)
                store_bytes(output + home_offset(home, at) + offsetof(Elf64_Dyn, d_un), 8,
                            entry.d_un.d_ptr + home_address_change(home, table->header.sh_offset));
    }
}

static void follow_symbols(const SectionHome *home, uint8_t *output) {
    const ElfFile *file = home->file;
    Span entries = section_span(&file->sections.items[elf_file_find_type(file, SHT_SYMTAB)]);
    for (uint64_t at = entries.start; at + sizeof(Elf64_Sym) <= entries.end; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, file->image.data + at, sizeof symbol);
        if (symbol.st_shndx >= MIN(file->sections.count, SHN_LORESERVE))
            continue;
        symbol.st_value += home_address_change(home, file->sections.items[symbol.st_shndx].header.sh_offset);
        memcpy(output + home_offset(home, at), &symbol, sizeof symbol);
    }
}

static void write_section(const SectionHome *home, size_t index, Elf64_Shdr header, uint8_t *output) {
    memcpy(output + home->section_table_offset + index * sizeof header, &header, sizeof header);
}

static size_t section_count(const SectionHome *home) {
    return home->file->sections.count + home->kept.count;
}

// The longer table is followed by the sections' names, with one more.
uint64_t home_section_table_size(const SectionHome *home) {
    return section_count(home) * sizeof(Elf64_Shdr) +
           home->file->sections.items[home->file->names].data.size + sizeof PINNED_SECTION;
}

static void add_kept_sections(const SectionHome *home, uint8_t *output) {
    const ElfFile *file = home->file;
    ElfSection names = file->sections.items[file->names];
    names.header.sh_offset = home->section_table_offset + section_count(home) * sizeof(Elf64_Shdr);
    names.header.sh_size += sizeof PINNED_SECTION;
    memcpy(output + names.header.sh_offset, names.data.data, names.data.size);
    memcpy(output + names.header.sh_offset + names.data.size, PINNED_SECTION, sizeof PINNED_SECTION);
    write_section(home, file->names, names.header, output);
    for (size_t i = 0; i < home->kept.count; i++) {
        Span part = home->kept.items[i];
        Elf64_Shdr header = file->sections.items[home->section].header;
        header.sh_name = names.data.size;
        header.sh_addr += part.start - header.sh_offset;
        header.sh_offset = home_offset(home, part.start);
        header.sh_size = span_size(part);
        header.sh_addralign = 1;
        write_section(home, file->sections.count + i, header, output);
    }
}

static void write_sections(const SectionHome *home, bool count_is_extended, uint8_t *output) {
    for (size_t index = 0; index < home->file->sections.count; index++) {
        Elf64_Shdr header = home->file->sections.items[index].header;
        header.sh_addr += home_address_change(home, header.sh_offset);
        header.sh_offset = home_offset(home, header.sh_offset);
        if (index == home->section) {
            header.sh_offset = home->offset;
            header.sh_addr = home->address;
            header.sh_size = home->size;
        }
        if (!index && count_is_extended)
            header.sh_size = section_count(home);
        write_section(home, index, header, output);
    }
    if (home->kept.count)
        add_kept_sections(home, output);
}

void home_write(const SectionHome *home, uint8_t *output) {
    Elf64_Ehdr header = home->file->header;
    bool count_is_extended = !header.e_shnum || section_count(home) >= SHN_LORESERVE;
    header.e_phoff = home->table_offset;
    header.e_phnum = home->segments.count;
    header.e_shoff = home->section_table_offset;
    header.e_shnum = count_is_extended ? 0 : section_count(home);
    copy_contents(home, output);
    memcpy(output, &header, sizeof header);
    write_segments(home, output);
    write_sections(home, count_is_extended, output);
    follow_dynamic_tables(home, output);
    follow_symbols(home, output);
}
