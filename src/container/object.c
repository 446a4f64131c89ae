// Host objects. A section may grow; symbols and relocations follow the fatbins that it pushes along.
#include "container/layout.h"
#include "container/references.h"

typedef struct {
    const Layout *layout;
    const Region **regions; // by section index
    ElfSymbols symbols;
} Shifts;

// How far the byte at `offset` from the symbol's section moved. What marks a fatbin's end follows that end.
static uint64_t shift_at(const Shifts *shifts, const ElfSymbol *symbol, uint64_t offset) {
    const Region *region = shifts->regions[symbol->section];
    if (!region || (int64_t)offset < 0)
        return 0;
    const Fatbin *holder = region_find(shifts->layout, region, offset);
    if (holder)
        return holder->new_offset - offset_in(region->bytes, holder->bytes);
    uint64_t shift = 0;
    VEC_EACH (fatbin, SLICE(&shifts->layout->fatbins, region->fatbins)) {
        uint64_t end = offset_in(region->bytes, fatbin->bytes) + fatbin->bytes.size;
        if (end <= offset)
            shift = fatbin->new_offset + fatbin->new_size - end;
    }
    return shift;
}

static void shift_symbols(Arena *arena, const Shifts *shifts, ElfSection *table) {
    uint8_t *data = arena_copy(arena, table->data.data, table->data.size);
    for (size_t index = 0; index < shifts->symbols.count; index++) {
        const ElfSymbol *symbol = &shifts->symbols.items[index];
        const Region *region = shifts->regions[symbol->section];
        Elf64_Sym entry = symbol->entry;
        const Fatbin *fatbin = region ? region_find(shifts->layout, region, entry.st_value) : NULL;
        if (fatbin && entry.st_size == fatbin->bytes.size)
            entry.st_size = fatbin->new_size;
        entry.st_value += shift_at(shifts, symbol, entry.st_value);
        memcpy(data + index * sizeof entry, &entry, sizeof entry);
    }
    table->data.data = data;
}

static void shift_addends(Arena *arena, const Shifts *shifts, ElfSection *section) {
    ElfRelocations entries = elf_relocations(arena, section);
    VEC_EACH (entry, &entries) {
        if (ELF64_R_SYM(entry->r_info) >= shifts->symbols.count)
            continue;
        const ElfSymbol *symbol = &shifts->symbols.items[ELF64_R_SYM(entry->r_info)];
        if (ELF64_ST_TYPE(symbol->entry.st_info) == STT_SECTION)
            entry->r_addend =
                (int64_t)(entry->r_addend + shift_at(shifts, symbol, relocation_target(symbol, entry)));
    }
    elf_set_relocations(arena, section, entries);
}

bool object_write(Arena *arena, Layout *layout, const Member *member, Bytes *image, Error *error) {
    ElfFile file;
    if (!elf_file_open(arena, member->bytes, &file, error))
        return false;
    ElfFile edited = elf_file_copy(arena, &file);
    Shifts shifts = {.layout = layout, .regions = NEW(arena, const Region *, file.sections.count)};
    VEC_EACH (region, SLICE(&layout->regions, member->regions)) {
        edited.sections.items[region->section].data = region_rebuild(arena, layout, region);
        shifts.regions[region->section] = region;
    }
    uint32_t table = elf_file_find_type(&file, SHT_SYMTAB);
    if (table && !shifts.regions[table]) {
        if (!elf_file_symbols(arena, &file, table, &shifts.symbols, error))
            return false;
        shift_symbols(arena, &shifts, &edited.sections.items[table]);
    }
    VEC_EACH (section, &edited.sections)
        if (section->header.sh_type == SHT_RELA)
            shift_addends(arena, &shifts, section);
    return elf_file_write(arena, &file, &edited, image, error);
}
