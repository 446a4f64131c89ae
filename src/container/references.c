#include "container/references.h"

#include "container/machine_code.h"

#define WRAPPER_MAGIC UINT32_C(0x466243b1)

// Older C libraries do not name SHT_RELR.
enum { WRAPPER_POINTER = 8, WRAPPER_BYTES = 24, PACKED_RELOCATIONS = 19 };

static const ElfSection *section_named(const ElfFile *file, const char *name) {
    return &file->sections.items[elf_file_find(file, name)];
}

static bool is_wrapper_pointer(const ElfSection *wrappers, uint64_t address) {
    uint64_t start = address - wrappers->header.sh_addr - WRAPPER_POINTER;
    return bytes_hold(wrappers->data, start, WRAPPER_BYTES) &&
           load_bytes(wrappers->data.data + start, 4) == WRAPPER_MAGIC;
}

static bool holds_dynamic_relocations(const ElfSection *section) {
    return section->header.sh_type == SHT_RELA && section->header.sh_flags & SHF_ALLOC;
}

// A wrapper's pointer is in the wrapper, in the addend of a relative relocation, or in both.
Pointers find_wrapper_pointers(Arena *arena, const ElfFile *file) {
    const ElfSection *wrappers = section_named(file, ".nvFatBinSegment");
    Pointers pointers = {0};
    for (size_t offset = 0; offset < wrappers->data.size; offset += 8)
        if (is_wrapper_pointer(wrappers, wrappers->header.sh_addr + offset))
            VEC_PUSH(
                arena, &pointers,
                (Pointer){wrappers->header.sh_offset + offset, load_bytes(wrappers->data.data + offset, 8)});
    VEC_EACH (table, &file->sections) {
        ElfRelocations entries =
            holds_dynamic_relocations(table) ? elf_relocations(arena, table) : (ElfRelocations){0};
        VEC_EACH (entry, &entries) {
            uint64_t offset = table->header.sh_offset + (entry - entries.items) * sizeof *entry;
            if (!ELF64_R_SYM(entry->r_info) && is_wrapper_pointer(wrappers, entry->r_offset))
                VEC_PUSH(arena, &pointers,
                         (Pointer){offset + offsetof(Elf64_Rela, r_addend), entry->r_addend});
        }
    }
    return pointers;
}

typedef struct {
    Arena *arena;
    const ElfFile *file;
    uint32_t section;
    Span addresses; // of the section; in an object they start at 0
    const ElfSection *wrappers;
    uint64_t offset_table; // the GOT's address

    Spans found;
} Search;

static void note_range(Search *search, uint64_t address, uint64_t size) {
    uint64_t offset = address - search->addresses.start;
    if (span_holds(search->addresses, address) && size <= search->addresses.end - address)
        VEC_PUSH(search->arena, &search->found, (Span){offset, offset + size});
}

static void note_pointer(Search *search, uint64_t place, uint64_t address) {
    if (span_holds(search->addresses, address) && !is_wrapper_pointer(search->wrappers, place))
        note_range(search, address, 1);
}

// A page that the section shares with its neighbour says nothing until the rest of the address is added.
static void note_operand(void *context, HostOperand meaning, uint64_t value) {
    Search *search = context;
    if (meaning == HOST_PAGE)
        note_range(search, value, CODE_PAGE_BYTES);
    else if (meaning == HOST_ADDRESS || search->file->header.e_type == ET_EXEC)
        note_range(search, value, 1);

    if (meaning == HOST_WIDE && search->offset_table)
        note_range(search, search->offset_table + value, 1);
}

static void search_code(Search *search, const ElfSection *code) {
    OperandVisitor visitor = {note_operand, search};
    if (search->file->header.e_machine == EM_X86_64)
        x86_64_visit_operands(code->data, code->header.sh_addr, visitor);
    else if (search->file->header.e_machine == EM_AARCH64)
        aarch64_visit_operands(code->data, code->header.sh_addr, visitor);
    else // code that cannot be read may reach anything
        note_range(search, search->addresses.start, span_size(search->addresses));
}

// A program that loads at a fixed address has no relocations to tell its pointers from other data.
static void search_words(Search *search, const ElfSection *data) {
    for (size_t at = -data->header.sh_addr % 8; at + 8 <= data->data.size; at += 8)
        note_pointer(search, data->header.sh_addr + at, load_bytes(data->data.data + at, 8));
}

static void search_relocations(Search *search, const ElfSection *table) {
    ElfRelocations entries = elf_relocations(search->arena, table);
    VEC_EACH (entry, &entries)
        if (!ELF64_R_SYM(entry->r_info))
            note_pointer(search, entry->r_offset, entry->r_addend);
}

static void note_word_at(Search *search, uint64_t place) {
    Bytes image = search->file->image;
    VEC_EACH (segment, &search->file->segments) {
        uint64_t inside = place - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && inside < segment->p_filesz &&
            bytes_hold(image, segment->p_offset + inside, 8))
            note_pointer(search, place, load_bytes(image.data + (segment->p_offset + inside), 8));
    }
}

// An even entry is the address of a pointer. An odd one has a bit for each of the next 63 words.
static void search_packed_relocations(Search *search, const ElfSection *table) {
    uint64_t next = 0;
    for (size_t at = 0; at + 8 <= table->data.size; at += 8) {
        uint64_t entry = load_bytes(table->data.data + at, 8);
        if (entry % 2 == 0) {
            note_word_at(search, entry);
            next = entry + 8;
            continue;
        }
        for (unsigned bit = 1; bit < 64; bit++, next += 8)
            if (entry >> bit & 1)
                note_word_at(search, next);
    }
}

static void search_linked_section(Search *search, const ElfSection *section) {
    const Elf64_Shdr *header = &section->header;
    if (!(header->sh_flags & SHF_ALLOC) || section == &search->file->sections.items[search->section])
        return;
    bool is_code = header->sh_flags & SHF_EXECINSTR;
    // AArch64 keeps constants among its code. Unwind tables and relocatable GPU code hold no host pointers.
    bool may_hold_pointers =
        header->sh_type == SHT_PROGBITS && (!is_code || search->file->header.e_machine == EM_AARCH64) &&
        strncmp(section->name, ".eh_frame", strlen(".eh_frame")) != 0 &&
        strcmp(section->name, "__nv_relfatbin") != 0 && strcmp(section->name, PINNED_SECTION) != 0;
    if (is_code)
        search_code(search, section);
    if (may_hold_pointers && search->file->header.e_type == ET_EXEC)
        search_words(search, section);
    if (holds_dynamic_relocations(section))
        search_relocations(search, section);
    if (header->sh_type == PACKED_RELOCATIONS)
        search_packed_relocations(search, section);
}

static void search_object_relocations(Search *search, const ElfSymbols *symbols) {
    const ElfFile *file = search->file;
    VEC_EACH (table, &file->sections) {
        if (table->header.sh_type != SHT_RELA || table->header.sh_info >= file->sections.count)
            continue;
        const ElfSection *user = &file->sections.items[table->header.sh_info];
        if (!(user->header.sh_flags & SHF_ALLOC) || !strcmp(user->name, ".nvFatBinSegment"))
            continue;
        ElfRelocations entries = elf_relocations(search->arena, table);
        VEC_EACH (entry, &entries) {
            size_t index = ELF64_R_SYM(entry->r_info);
            if (index < symbols->count && symbols->items[index].section == search->section)
                note_range(search, relocation_target(&symbols->items[index], entry), 1);
        }
    }
}

// Another file may use a global symbol.
static void search_symbols(Search *search, uint32_t table_type) {
    ElfSymbols symbols;
    Error damaged;
    if (!elf_file_symbols(search->arena, search->file, elf_file_find_type(search->file, table_type), &symbols,
                          &damaged)) {
        note_range(search, search->addresses.start, span_size(search->addresses));
        return;
    }
    VEC_EACH (symbol, &symbols)
        if (symbol->section == search->section && ELF64_ST_BIND(symbol->entry.st_info) != STB_LOCAL)
            note_range(search, symbol->entry.st_value, 1);
    if (search->file->header.e_type == ET_REL && symbols.count)
        search_object_relocations(search, &symbols);
}

Spans find_direct_references(Arena *arena, const ElfFile *file, uint32_t section) {
    bool is_linked = file->header.e_type != ET_REL;
    uint64_t start = is_linked ? file->sections.items[section].header.sh_addr : 0;
    Search search = {
        arena,
        file,
        section,
        {start, start + file->sections.items[section].data.size},
        section_named(file, ".nvFatBinSegment"),
        .offset_table =
            section_named(file, elf_file_find(file, ".got.plt") ? ".got.plt" : ".got")->header.sh_addr};
    search_symbols(&search, SHT_SYMTAB);
    search_symbols(&search, SHT_DYNSYM);
    for (size_t index = 1; is_linked && index < file->sections.count; index++)
        search_linked_section(&search, &file->sections.items[index]);
    return search.found;
}
