// Finds the places that the loader patches, and the code addresses that it does not.
#include "cubin/internal.h"

enum { R_CUDA_32 = 1, R_CUDA_64 = 2, R_CUDA_G32 = 3, R_CUDA_G64 = 4, SMALLEST_INSTRUCTION = 8 };

size_t relocation_data_bytes(uint32_t type) {
    if (type == R_CUDA_64 || type == R_CUDA_G64)
        return 8;
    return type == R_CUDA_32 || type == R_CUDA_G32 ? 4 : 0;
}

// The types in code differ by the bit at which each family keeps its immediate.
static AddressPart address_part(uint32_t type) {
    static const uint8_t whole[] = {R_CUDA_64, R_CUDA_G64, 0x05, 0x0c, 0x2a, 0x37, 0x3a, 0x4b};
    static const uint8_t low[] = {R_CUDA_32, R_CUDA_G32, 0x0a, 0x0d, 0x2b, 0x38};
    static const uint8_t high[] = {0x0b, 0x0e, 0x2c, 0x39};
    if (type > UINT8_MAX)
        return ADDRESS_OTHER;
    if (memchr(whole, (int)type, sizeof whole))
        return ADDRESS_WHOLE;
    if (memchr(low, (int)type, sizeof low))
        return ADDRESS_LOW;
    return memchr(high, (int)type, sizeof high) ? ADDRESS_HIGH : ADDRESS_OTHER;
}

static int compare_relocations(const void *a, const void *b) {
    return ORDER(((const Relocation *)a)->offset, ((const Relocation *)b)->offset);
}

const Relocation *relocation_at(const Relocations *relocations, uint64_t offset) {
    Relocation key = {.offset = offset};
    if (!relocations->count || offset > UINT32_MAX)
        return NULL;
    return bsearch(&key, relocations->items, relocations->count, sizeof key, compare_relocations);
}

static bool read_relocation(Arena *arena, Cubin *cubin, const ElfSection *section, const Elf64_Rela *entry,
                            const char **prototypes) {
    const ElfSection *patched = &cubin->elf->file.sections.items[section->header.sh_info];
    SectionUse *use = &cubin->elf->uses[section->header.sh_info];
    Relocation relocation = {.offset = entry->r_offset,
                             .type = ELF64_R_TYPE(entry->r_info),
                             .symbol = ELF64_R_SYM(entry->r_info),
                             .addend = entry->r_addend};
    size_t size = relocation_data_bytes(relocation.type);
    if (relocation.symbol >= cubin->symbols.count || entry->r_offset > UINT32_MAX ||
        !bytes_hold(patched->data, entry->r_offset, MAX(size, 1)))
        return false;
    const CubinSymbol *symbol = &cubin->symbols.items[relocation.symbol];
    relocation.symbol_name = symbol->name;
    relocation.part = address_part(relocation.type);
    if (section->header.sh_type == SHT_REL)
        relocation.addend = (int64_t)load_bytes(patched->data.data + relocation.offset, size);
    relocation.is_imported = symbol->kind == SYMBOL_UNDEFINED;
    relocation.prototype = prototypes[relocation.symbol];
    relocation.literal = relocation.addend ? NULL : literal_of(cubin, symbol);
    if (symbol->kind == SYMBOL_CODE && (int32_t)symbol->owner == use->function) {
        relocation.into_own_code = true;
        relocation.addend = (int64_t)(symbol->offset + relocation.addend);
    }
    if (use->function != NO_OWNER && relocation.offset % SMALLEST_INSTRUCTION)
        cubin->functions.items[use->function].immovable = "a relocation points inside an instruction";
    VEC_PUSH(arena, &use->relocations, relocation);
    return true;
}

// Marks the 64-bit words of `data` that could be offsets in code of `limit` bytes.
static void mark_possible_offsets(const CubinData *data, bool *possible, size_t limit) {
    for (size_t offset = 0; offset + 8 <= data->initial.size; offset += 8) {
        uint64_t value = load_bytes(data->initial.data + offset, 8);
        if (value < limit && value % SMALLEST_INSTRUCTION == 0 && !relocation_at(&data->relocations, offset))
            possible[value / SMALLEST_INSTRUCTION] = true;
    }
}

// The compiler's own helpers, such as division, never have their address taken.
static bool can_be_pointed_at(const Subroutine *subroutine) {
    return !strstr(subroutine->name, "$__cuda_") && !strstr(subroutine->name, "$__internal_");
}

static void find_addresses_in_data(Arena *arena, Cubin *cubin) {
    size_t limit = 0;
    VEC_EACH (function, &cubin->functions)
        VEC_EACH (subroutine, &function->subroutines)
            if (can_be_pointed_at(subroutine))
                limit = MAX(limit, (size_t)subroutine->offset + 1);
    if (!limit)
        return;
    bool *in_module = NEW(arena, bool, limit / SMALLEST_INSTRUCTION + 1);
    VEC_EACH (data, &cubin->data)
        if (data->function == NO_OWNER)
            mark_possible_offsets(data, in_module, limit);
    for (size_t index = 0; index < cubin->functions.count; index++) {
        CubinFunction *function = &cubin->functions.items[index];
        if (!function->subroutines.count)
            continue;
        bool *in_bank = NEW(arena, bool, function->code.size / SMALLEST_INSTRUCTION + 1);
        int32_t bank = cubin->elf->uses[cubin->elf->functions[index].constants[COMPILER_BANK]].data;
        if (bank != NO_OWNER)
            mark_possible_offsets(&cubin->data.items[bank], in_bank, function->code.size);
        VEC_EACH (subroutine, &function->subroutines) {
            size_t slot = subroutine->offset / SMALLEST_INSTRUCTION;
            function->addresses_in_data |=
                can_be_pointed_at(subroutine) && (in_module[slot] || in_bank[slot]);
        }
    }
}

static void share_address_table(Cubin *cubin) {
    const CubinData *table = NULL;
    VEC_EACH (data, &cubin->data)
        if (data->space == DATA_CONSTANT && data->bank == ADDRESS_BANK && data->function == NO_OWNER)
            table = data;
    VEC_EACH (function, &cubin->functions)
        if (table && function->constant_banks[ADDRESS_BANK].data == table->initial.data)
            function->address_table = table->relocations;
}

bool read_relocations(Arena *arena, Cubin *cubin, Error *error) {
    CubinElf *elf = cubin->elf;
    const char **prototypes = read_prototypes(arena, cubin);
    VEC_EACH (section, &elf->file.sections) {
        if (!is_relocation_section(section))
            continue;
        ElfRelocations entries = elf_relocations(arena, section);
        VEC_EACH (entry, &entries)
            if (section->header.sh_info >= elf->file.sections.count ||
                !read_relocation(arena, cubin, section, entry, prototypes))
                return FAIL(error, SASSFIX_BAD_INPUT, "damaged cubin: bad relocation in section %td",
                            section - elf->file.sections.items);
    }
    for (size_t index = 0; index < elf->file.sections.count; index++) {
        SectionUse *use = &elf->uses[index];
        SORT(&use->relocations, compare_relocations);
        if (use->function != NO_OWNER)
            cubin->functions.items[use->function].relocations = use->relocations;
        if (use->data != NO_OWNER)
            cubin->data.items[use->data].relocations = use->relocations;
    }
    share_address_table(cubin);
    find_addresses_in_data(arena, cubin);
    return true;
}
