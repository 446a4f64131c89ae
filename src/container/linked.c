// Executables and shared libraries. Host code never moves. The CUDA runtime finds a fatbin through the
// pointer in its wrapper, so a fatbin with a wrapper can. In order of preference, the fatbins stay where
// they are, close up within their section, or go with the whole section to a new segment: cuobjdump reads
// only one section.
#include <sys/mman.h>

#include "container/layout.h"
#include "container/segment.h"

#define WRAPPER_MAGIC UINT32_C(0x466243b1)

enum { WRAPPER_POINTER = 8, WRAPPER_BYTES = 24 };

// A place in the file that holds an address.
typedef struct {
    uint64_t offset, address;
} Pointer;
typedef VEC(Pointer) Pointers;

static bool is_wrapper_pointer(const ElfSection *wrappers, uint64_t offset) {
    return bytes_hold(wrappers->data, offset - WRAPPER_POINTER, WRAPPER_BYTES) &&
           load_bytes(wrappers->data.data + offset - WRAPPER_POINTER, 4) == WRAPPER_MAGIC;
}

// A wrapper's pointer is in the wrapper, in the addend of a relative relocation, or in both.
static Pointers find_pointers(Arena *arena, const ElfFile *file) {
    const ElfSection *wrappers = &file->sections.items[elf_file_find(file, ".nvFatBinSegment")];
    Pointers pointers = {0};
    for (size_t offset = 0; offset < wrappers->data.size; offset += 8)
        if (is_wrapper_pointer(wrappers, offset))
            VEC_PUSH(
                arena, &pointers,
                (Pointer){wrappers->header.sh_offset + offset, load_bytes(wrappers->data.data + offset, 8)});
    const ElfSection *table = &file->sections.items[elf_file_find(file, ".rela.dyn")];
    ElfRelocations entries =
        table->header.sh_type == SHT_RELA ? elf_relocations(arena, table) : (ElfRelocations){0};
    VEC_EACH (entry, &entries) {
        uint64_t offset = table->header.sh_offset + (entry - entries.items) * sizeof *entry;
        if (!ELF64_R_SYM(entry->r_info) &&
            is_wrapper_pointer(wrappers, entry->r_offset - wrappers->header.sh_addr))
            VEC_PUSH(arena, &pointers, (Pointer){offset + offsetof(Elf64_Rela, r_addend), entry->r_addend});
    }
    return pointers;
}

static Fatbin *fatbin_at(const Layout *layout, const ElfFile *file, const Region *region, uint64_t address) {
    return region_find(layout, region, address - file->sections.items[region->section].header.sh_addr);
}

static void set_freedom(Fatbin *fatbin, Freedom freedom) {
    if (fatbin)
        fatbin->freedom = freedom;
}

// Other pointers, and global symbols, are ways to a fatbin that code may have built in as well.
static void pin_shared_fatbins(Arena *arena, Layout *layout, const ElfFile *file, const Region *region) {
    const ElfSection *wrappers = &file->sections.items[elf_file_find(file, ".nvFatBinSegment")];
    ElfRelocations entries = elf_relocations(arena, &file->sections.items[elf_file_find(file, ".rela.dyn")]);
    VEC_EACH (entry, &entries)
        if (!ELF64_R_SYM(entry->r_info) &&
            !is_wrapper_pointer(wrappers, entry->r_offset - wrappers->header.sh_addr))
            set_freedom(fatbin_at(layout, file, region, entry->r_addend), FATBIN_PINNED);
    static const uint32_t types[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t index = 0; index < COUNT_OF(types); index++) {
        ElfSymbols symbols;
        Error ignored;
        if (!elf_file_symbols(arena, file, elf_file_find_type(file, types[index]), &symbols, &ignored))
            continue;
        VEC_EACH (symbol, &symbols)
            if (symbol->section == region->section && ELF64_ST_BIND(symbol->entry.st_info) != STB_LOCAL)
                set_freedom(fatbin_at(layout, file, region, symbol->entry.st_value), FATBIN_PINNED);
    }
}

void linked_find_movable(Arena *arena, Layout *layout, const ElfFile *file, const Region *region) {
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
        fatbin->freedom = FATBIN_PINNED;
    if (!segment_can_be_added(file))
        return;
    Pointers pointers = find_pointers(arena, file);
    VEC_EACH (pointer, &pointers)
        set_freedom(fatbin_at(layout, file, region, pointer->address), FATBIN_MOVABLE);
    pin_shared_fatbins(arena, layout, file, region);
}

typedef struct {
    const Layout *layout;
    const ElfFile *file;
    const Region *region;
    uint64_t address; // of the section, from now on
    uint8_t *output;
} Move;

static void store_moved(const Move *move, uint64_t offset, uint64_t address) {
    const Fatbin *fatbin = fatbin_at(move->layout, move->file, move->region, address);
    if (!fatbin || fatbin->freedom == FATBIN_PINNED)
        return;
    uint64_t old_start = move->file->sections.items[move->region->section].header.sh_addr +
                         offset_in(move->region->bytes, fatbin->bytes);
    store_bytes(move->output + offset, 8, move->address + fatbin->new_offset + (address - old_start));
}

static bool move_addresses(Arena *arena, const Move *move, Error *error) {
    Pointers pointers = find_pointers(arena, move->file);
    VEC_EACH (pointer, &pointers)
        store_moved(move, pointer->offset, pointer->address);
    uint32_t table = elf_file_find_type(move->file, SHT_SYMTAB);
    ElfSymbols symbols;
    if (!elf_file_symbols(arena, move->file, table, &symbols, error))
        return false;
    uint64_t values = move->file->sections.items[table].header.sh_offset + offsetof(Elf64_Sym, st_value);
    VEC_EACH (symbol, &symbols)
        if (symbol->section == move->region->section)
            store_moved(move, values + (symbol - symbols.items) * sizeof(Elf64_Sym), symbol->entry.st_value);
    return true;
}

static bool plan_fits(Layout *layout, const Region *region, bool compact) {
    if (region_plan(layout, region, compact) > region->bytes.size)
        return false;
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
        if (fatbin->freedom == FATBIN_PINNED && fatbin->new_offset != offset_in(region->bytes, fatbin->bytes))
            return false;
    return true;
}

static void unmap(void *mapping) {
    Bytes *bytes = mapping;
    munmap((void *)bytes->data, bytes->size);
}

// A fresh mapping is zero without taking memory, and the place that the section left is never written.
static uint8_t *map_zeros(Arena *arena, size_t size) {
    Bytes *mapping = NEW(arena, Bytes, 1);
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    *mapping = (Bytes){data, size};
    arena_defer(arena, unmap, mapping);
    return data;
}

bool linked_write(Arena *arena, Layout *layout, const Member *member, Bytes *image, Error *error) {
    const Region *region = &layout->regions.items[member->regions.first];
    ElfFile file;
    if (!elf_file_open(arena, member->bytes, &file, error))
        return false;
    size_t start = offset_in(member->bytes, region->bytes);
    size_t end = start + region->bytes.size;
    bool stays = plan_fits(layout, region, false) || plan_fits(layout, region, true);
    bool has_pinned = false;
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
        has_pinned |= fatbin->freedom == FATBIN_PINNED;
    SectionHome home = {.offset = start,
                        .address = file.sections.items[region->section].header.sh_addr,
                        .size = region->bytes.size};
    if (!stays)
        home = segment_plan(arena, &file, region->section, region_plan(layout, region, true), !has_pinned);
    size_t size = MAX(member->bytes.size, home.offset + home.size);
    uint8_t *output = map_zeros(arena, size);
    if (!output)
        return FAIL(error, SASSFIX_NO_MEMORY, "out of memory");
    memcpy(output, member->bytes.data, start);
    memcpy(output + end, member->bytes.data + end, member->bytes.size - end);
    if (!stays) {
        segment_write(&file, region->section, &home, output);
        VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
            if (fatbin->freedom == FATBIN_PINNED) // this copy runs, and the section's is for tools
                fatbin_write(layout, fatbin, false, output + offset_in(member->bytes, fatbin->bytes));
    }
    region_write(layout, region, output + home.offset, home.size);
    *image = (Bytes){output, size};
    return move_addresses(arena, &(Move){layout, &file, region, home.address, output}, error);
}
