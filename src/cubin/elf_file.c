#include "cubin/elf_file.h"

#include <gelf.h>

enum { MAX_SEGMENTS = 1024 };

static bool malformed(Error *error, const char *part) {
    return FAIL(error, SASSFIX_BAD_INPUT, "truncated or damaged ELF file: bad %s", part);
}

void elf_handle_close(void *handle) {
    elf_end(handle);
}

Elf *elf_handle_open(Arena *arena, Bytes image) {
    elf_version(EV_CURRENT);
    Elf *handle = elf_memory((char *)image.data, image.size); // it is only read
    arena_defer(arena, elf_handle_close, handle);
    return handle;
}

static const char *string_at(const ElfFile *file, size_t table, size_t offset) {
    if (table >= file->sections.count)
        return NULL;
    Bytes strings = file->sections.items[table].data;
    bool ends = offset < strings.size &&
                (!strings.data[strings.size - 1] || memchr(strings.data + offset, 0, strings.size - offset));
    return ends ? (const char *)strings.data + offset : NULL;
}

static bool takes_room(const ElfFile *file, uint32_t type) {
    if (file->header.e_machine == EM_CUDA &&
        (type == SHT_CUDA_GLOBAL || type == SHT_CUDA_LOCAL || type == SHT_CUDA_SHARED))
        return false;
    return type != SHT_NULL && type != SHT_NOBITS;
}

static bool read_sections(Arena *arena, ElfFile *file, Error *error) {
    size_t count;
    size_t names;
    if (!file->header.e_shoff)
        return FAIL(error, SASSFIX_UNSUPPORTED, "the ELF file has no section table");
    if (elf_getshdrnum(file->handle, &count) || elf_getshdrstrndx(file->handle, &names) || names >= count ||
        file->header.e_shentsize != sizeof(Elf64_Shdr) ||
        !bytes_hold(file->image, file->header.e_shoff, count * sizeof(Elf64_Shdr)))
        return malformed(error, "section table");
    file->names = names;
    file->sections.items = NEW(arena, ElfSection, count);
    file->sections.count = file->sections.capacity = count;
    for (size_t index = 0; index < count; index++) {
        ElfSection *section = &file->sections.items[index];
        if (!gelf_getshdr(elf_getscn(file->handle, index), &section->header))
            return malformed(error, "section table");
        if (!takes_room(file, section->header.sh_type))
            continue;
        if (!bytes_hold(file->image, section->header.sh_offset, section->header.sh_size))
            return malformed(error, "section size");
        section->data = (Bytes){file->image.data + section->header.sh_offset, section->header.sh_size};
    }
    VEC_EACH (section, &file->sections) {
        section->name = string_at(file, names, section->header.sh_name);
        if (!section->name)
            return malformed(error, "section name");
    }
    return true;
}

static bool read_segments(Arena *arena, ElfFile *file, Error *error) {
    size_t count = file->header.e_phnum;
    if (count && (count > MAX_SEGMENTS || file->header.e_phentsize != sizeof(Elf64_Phdr) ||
                  !bytes_hold(file->image, file->header.e_phoff, count * sizeof(Elf64_Phdr))))
        return malformed(error, "program headers");
    for (size_t index = 0; index < count; index++) {
        Elf64_Phdr segment;
        if (!gelf_getphdr(file->handle, (int)index, &segment))
            return malformed(error, "program headers");
        VEC_PUSH(arena, &file->segments, segment);
    }
    return true;
}

bool elf_file_open(Arena *arena, Bytes image, ElfFile *file, Error *error) {
    *file = (ElfFile){.image = image};
    if (!is_elf(image))
        return FAIL(error, SASSFIX_BAD_INPUT, "not an ELF file");
    if (image.size < sizeof file->header)
        return malformed(error, "header");
    if (image.data[EI_CLASS] != ELFCLASS64 || image.data[EI_DATA] != ELFDATA2LSB)
        return FAIL(error, SASSFIX_UNSUPPORTED, "only 64-bit little-endian ELF files are supported");
    // An archive's members are aligned to two bytes only.
    Bytes aligned =
        (uintptr_t)image.data % 8 ? (Bytes){arena_copy(arena, image.data, image.size), image.size} : image;
    file->handle = elf_handle_open(arena, aligned);
    if (!gelf_getehdr(file->handle, &file->header))
        return malformed(error, "header");
    return read_sections(arena, file, error) && read_segments(arena, file, error);
}

uint32_t elf_file_find(const ElfFile *file, const char *name) {
    for (size_t index = 1; index < file->sections.count; index++)
        if (!strcmp(file->sections.items[index].name, name))
            return index;
    return 0;
}

uint32_t elf_file_find_type(const ElfFile *file, uint32_t type) {
    for (size_t index = 1; index < file->sections.count; index++)
        if (file->sections.items[index].header.sh_type == type)
            return index;
    return 0;
}

bool elf_file_symbols(Arena *arena, const ElfFile *file, uint32_t table, ElfSymbols *symbols, Error *error) {
    const ElfSection *section = &file->sections.items[table];
    uint32_t extension = elf_file_find_type(file, SHT_SYMTAB_SHNDX);
    Elf_Data *entries = elf_getdata(elf_getscn(file->handle, table), NULL);
    Elf_Data *far_sections = extension ? elf_getdata(elf_getscn(file->handle, extension), NULL) : NULL;
    size_t count = section->data.size / sizeof(Elf64_Sym);
    *symbols = (ElfSymbols){NEW(arena, ElfSymbol, count), count, count};
    for (size_t index = 0; index < count; index++) {
        ElfSymbol *symbol = &symbols->items[index];
        if (!gelf_getsymshndx(entries, far_sections, (int)index, &symbol->entry, &symbol->section))
            return malformed(error, "symbol table");
        if (symbol->entry.st_shndx != SHN_XINDEX)
            symbol->section = symbol->entry.st_shndx < SHN_LORESERVE ? symbol->entry.st_shndx : 0;
        symbol->name = string_at(file, section->header.sh_link, symbol->entry.st_name);
        if (!symbol->name || symbol->section >= file->sections.count)
            return malformed(error, "symbol");
    }
    return true;
}

// An Elf64_Rel is the start of an Elf64_Rela.
static size_t relocation_bytes(const ElfSection *section) {
    return section->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
}

ElfRelocations elf_relocations(Arena *arena, const ElfSection *section) {
    size_t size = relocation_bytes(section);
    size_t count = section->data.size / size;
    ElfRelocations relocations = {NEW(arena, Elf64_Rela, count), count, count};
    for (size_t index = 0; index < count; index++)
        memcpy(&relocations.items[index], section->data.data + index * size, size);
    return relocations;
}

void elf_set_relocations(Arena *arena, ElfSection *section, ElfRelocations relocations) {
    size_t size = relocation_bytes(section);
    uint8_t *data = arena_alloc_raw(arena, relocations.count, size);
    for (size_t index = 0; index < relocations.count; index++)
        memcpy(data + index * size, &relocations.items[index], size);
    section->data = (Bytes){data, relocations.count * size};
}
