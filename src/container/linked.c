// Executables and shared libraries. Host code never moves. The CUDA runtime finds a fatbin through the
// pointer in its wrapper, so a fatbin that is reached in no other way can. In order of preference, the
// fatbins stay where they are, close up within their section, or go with the whole section to a new segment:
// cuobjdump reads only one section.
#include <sys/mman.h>

#include "container/layout.h"
#include "container/references.h"
#include "container/segment.h"

static Fatbin *fatbin_at(const Layout *layout, const ElfFile *file, const Region *region, uint64_t address) {
    return region_find(layout, region, address - file->sections.items[region->section].header.sh_addr);
}

// When its section moved in an earlier rewrite, a pinned fatbin stayed behind, and the section took a copy.
static void find_running_copies(Layout *layout, const ElfFile *file, const Region *region) {
    VEC_EACH (section, &file->sections) {
        if (strcmp(section->name, PINNED_SECTION) != 0)
            continue;
        VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
            if (fatbin->freedom == FATBIN_PINNED && !fatbin->running_copy &&
                bytes_equal(fatbin->bytes, section->data)) {
                fatbin->running_copy = section->header.sh_offset;
                break;
            }
    }
}

void linked_find_movable(Arena *arena, Layout *layout, const ElfFile *file, const Region *region) {
    region_pin(layout, region, 0, region->bytes.size);
    Pointers pointers = find_wrapper_pointers(arena, file);
    VEC_EACH (pointer, &pointers) {
        Fatbin *fatbin = fatbin_at(layout, file, region, pointer->address);
        if (fatbin)
            fatbin->freedom = FATBIN_MOVABLE;
    }
    find_running_copies(layout, file, region);
    if (!segment_can_move(file, region->section))
        region_pin(layout, region, 0, region->bytes.size);
}

typedef struct {
    const Layout *layout;
    const Region *region;
    SectionHome home;
    uint8_t *output;
} Move;

static void store_moved(const Move *move, uint64_t offset, uint64_t address) {
    const ElfFile *file = move->home.file;
    const Fatbin *fatbin = fatbin_at(move->layout, file, move->region, address);
    if (!fatbin || fatbin->freedom == FATBIN_PINNED)
        return;
    uint64_t old_start = file->sections.items[move->region->section].header.sh_addr +
                         offset_in(move->region->bytes, fatbin->bytes);
    store_bytes(move->output + home_offset(&move->home, offset), 8,
                move->home.address + fatbin->new_offset + (address - old_start));
}

static bool move_addresses(Arena *arena, const Move *move, Error *error) {
    const ElfFile *file = move->home.file;
    Pointers pointers = find_wrapper_pointers(arena, file);
    VEC_EACH (pointer, &pointers)
        store_moved(move, pointer->offset, pointer->address);
    uint32_t table = elf_file_find_type(file, SHT_SYMTAB);
    ElfSymbols symbols;
    if (!elf_file_symbols(arena, file, table, &symbols, error))
        return false;
    uint64_t values = file->sections.items[table].header.sh_offset + offsetof(Elf64_Sym, st_value);
    VEC_EACH (symbol, &symbols)
        if (symbol->section == move->region->section)
            store_moved(move, values + (symbol - symbols.items) * sizeof(Elf64_Sym), symbol->entry.st_value);
    return true;
}

static bool must_stay(const Fatbin *fatbin) {
    return fatbin->freedom == FATBIN_PINNED && !fatbin->running_copy;
}

static bool plan_keeps_pinned(const Layout *layout, const Region *region) {
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
        if (must_stay(fatbin) && fatbin->new_offset != offset_in(region->bytes, fatbin->bytes))
            return false;
    return true;
}

static SectionHome find_home(Arena *arena, Layout *layout, const ElfFile *file, const Region *region) {
    if (region_plan(layout, region, false) == region->bytes.size && plan_keeps_pinned(layout, region))
        return segment_keep(arena, file, region->section);
    size_t size = region_plan(layout, region, true);
    if (size == region->bytes.size && plan_keeps_pinned(layout, region))
        return segment_keep(arena, file, region->section);
    if (segment_can_extend(file, region->section) && plan_keeps_pinned(layout, region))
        return segment_extend(arena, file, region->section, size);
    Spans kept = {0};
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
        if (must_stay(fatbin)) { // this copy runs, and the section's is for tools
            fatbin->running_copy = offset_in(file->image, fatbin->bytes);
            VEC_PUSH(arena, &kept, (Span){fatbin->running_copy, fatbin->running_copy + fatbin->bytes.size});
        }
    return segment_move(arena, file, region->section, size, kept);
}

// The plans take the section to be apart from the tables that describe the file.
static bool check_section(const ElfFile *file, uint32_t index, Error *error) {
    const Elf64_Ehdr *header = &file->header;
    Span place = section_span(&file->sections.items[index]);
    Span segments = {header->e_phoff, header->e_phoff + file->segments.count * sizeof(Elf64_Phdr)};
    Span sections = {header->e_shoff, header->e_shoff + file->sections.count * sizeof(Elf64_Shdr)};
    bool overlaps = spans_overlap(place, segments) || spans_overlap(place, sections) ||
                    segments.end > file->image.size || !file->segments.count;
    VEC_EACH (other, &file->sections)
        overlaps |= other != &file->sections.items[index] && spans_overlap(place, section_span(other));
    return !overlaps || FAIL(error, SASSFIX_BAD_INPUT, "damaged ELF file: bad headers around its GPU code");
}

static void unmap(void *mapping) {
    Bytes *bytes = mapping;
    munmap((void *)bytes->data, bytes->size);
}

// A fresh mapping is zero, and takes memory only as the replacements are released into it.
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
    if (!elf_file_open(arena, member->bytes, &file, error) || !check_section(&file, region->section, error))
        return false;
    SectionHome home = find_home(arena, layout, &file, region);
    uint8_t *output = map_zeros(arena, home.file_size);
    if (!output)
        return FAIL(error, SASSFIX_NO_MEMORY, "out of memory");
    home_write(&home, output);
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins))
        if (fatbin->running_copy)
            fatbin_write(layout, fatbin, false, output + home_offset(&home, fatbin->running_copy));
    region_write(layout, region, output + home.offset, home.size);
    *image = (Bytes){output, home.file_size};
    return move_addresses(arena, &(Move){layout, region, home, output}, error);
}
