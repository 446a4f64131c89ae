// Makes symbols and relocations follow the code.
#include "cubin/writer.h"

void write_symbols(Writer *writer) {
    const CubinElf *elf = writer->cubin->elf;
    for (size_t index = 0; index < elf->symbols.count; index++) {
        const FunctionUpdate *update = writer_update_at(writer, index);
        if (!update)
            continue;
        Elf64_Sym symbol = elf->symbols.items[index].entry;
        uint32_t start = writer_place(writer, update, symbol.st_value);
        symbol.st_size = writer_place(writer, update, symbol.st_value + symbol.st_size) - start;
        symbol.st_value = start;
        memcpy(writer_edit(writer, elf->symbol_table) + index * sizeof symbol, &symbol, sizeof symbol);
    }
}

static int64_t moved_addend(const Writer *writer, const FunctionUpdate *update, uint32_t symbol,
                            int64_t addend) {
    uint32_t base = writer->cubin->symbols.items[symbol].offset;
    if (addend < -(int64_t)base || addend > INT32_MAX)
        return addend;
    return (int64_t)writer_place(writer, update, base + addend) - writer_place(writer, update, base);
}

// REL keeps the addend in the patched word. RELA has it in the entry, and often in that word as well.
static void follow_target(Writer *writer, const ElfSection *section, Elf64_Rela *entry) {
    uint32_t symbol = ELF64_R_SYM(entry->r_info);
    const FunctionUpdate *update = writer_update_at(writer, symbol);
    if (!update)
        return;
    const ElfSection *patched = &writer->cubin->elf->file.sections.items[section->header.sh_info];
    size_t size = relocation_data_bytes(ELF64_R_TYPE(entry->r_info));
    int64_t in_place = (int64_t)load_bytes(patched->data.data + entry->r_offset, size);
    int64_t addend = section->header.sh_type == SHT_REL ? in_place : entry->r_addend;
    entry->r_addend = moved_addend(writer, update, symbol, addend);
    bool is_code = function_of_section(writer->cubin->elf, section->header.sh_info) != NO_OWNER;
    if (size && !is_code && in_place == addend && entry->r_addend != addend)
        store_bytes(writer_edit(writer, section->header.sh_info) + entry->r_offset, size, entry->r_addend);
}

// A return address is a place in the function's own code, and each version has its own. Symbols describe only
// the last version, so the others count from the function's start.
static bool follow_own_version(Writer *writer, size_t function, const ElfSection *section,
                               uint32_t new_offset, Elf64_Rela *entry) {
    const FunctionUpdate *update = &writer->updates[function];
    uint32_t symbol = ELF64_R_SYM(entry->r_info);
    size_t version = writer_version_at(update, new_offset);
    int64_t place = (int64_t)(writer->cubin->symbols.items[symbol].offset + entry->r_addend);
    if (writer_update_at(writer, symbol) != update || version == update->fallbacks.count || place <= 0 ||
        place > INT32_MAX) {
        follow_target(writer, section, entry);
        return true;
    }
    entry->r_info = ELF64_R_INFO(writer->cubin->elf->functions[function].symbol, ELF64_R_TYPE(entry->r_info));
    entry->r_addend = writer_place_in(writer, update, version, place);
    return section->header.sh_type == SHT_RELA ||
           FAIL(writer->error, SASSFIX_UNSUPPORTED,
                "a relocation without an addend cannot name a second version");
}

// Each copy of an instruction gets a copy of its relocations.
static bool follow_instructions(Writer *writer, size_t function, const ElfSection *section,
                                ElfRelocations *entries) {
    const OffsetMap *map = &writer->updates[function].instructions;
    ElfRelocations moved = {0};
    VEC_EACH (entry, entries) {
        uint32_t offset = entry->r_offset;
        for (size_t at = offset_map_seek(map, offset); at < map->count && map->items[at].old_offset == offset;
             at++) {
            Elf64_Rela copy = *entry;
            if (!follow_own_version(writer, function, section, map->items[at].new_offset, &copy))
                return false;
            copy.r_offset = map->items[at].new_offset;
            VEC_PUSH(writer->arena, &moved, copy);
        }
    }
    *entries = moved;
    return true;
}

bool write_relocations(Writer *writer) {
    const CubinElf *elf = writer->cubin->elf;
    for (size_t index = 0; index < elf->file.sections.count; index++) {
        const ElfSection *section = &elf->file.sections.items[index];
        if (!is_relocation_section(section) || !section->data.size)
            continue;
        ElfRelocations entries = elf_relocations(writer->arena, section);
        int32_t function = function_of_section(elf, section->header.sh_info);
        if (function == NO_OWNER || !writer->updates[function].code.size) {
            VEC_EACH (entry, &entries)
                follow_target(writer, section, entry);
        } else if (!follow_instructions(writer, function, section, &entries)) {
            return false;
        }
        elf_set_relocations(writer->arena, &writer->file.sections.items[index], entries);
    }
    return true;
}
