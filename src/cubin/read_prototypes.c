// What the compiler says of the symbols that code refers to: functions' prototypes, and string literals.
#include "cubin/internal.h"

enum { ENTRY_BYTES = 8 };

// NULL unless a whole string lies there.
static const char *string_at(Bytes bytes, uint64_t offset) {
    return offset < bytes.size && memchr(bytes.data + offset, 0, bytes.size - offset)
               ? (const char *)bytes.data + offset
               : NULL;
}

const char **read_prototypes(Arena *arena, const Cubin *cubin) {
    const ElfFile *file = &cubin->elf->file;
    Bytes entries = file->sections.items[elf_file_find(file, ".nv.prototype")].data,
          strings = file->sections.items[elf_file_find(file, ".strtab")].data;
    const char **prototypes = NEW(arena, const char *, cubin->symbols.count);
    for (size_t at = 0; bytes_hold(entries, at, ENTRY_BYTES); at += ENTRY_BYTES) {
        uint64_t symbol = load_bytes(entries.data + at, 4);
        // The compiler may give a function that only this file can call a convention of its own.
        if (symbol < cubin->symbols.count &&
            ELF64_ST_BIND(cubin->elf->symbols.items[symbol].entry.st_info) != STB_LOCAL)
            prototypes[symbol] = string_at(strings, load_bytes(entries.data + at + 4, 4));
    }
    return prototypes;
}

// nvcc and clang give literals names that no variable of the program can have, so nothing writes them.
const char *literal_of(const Cubin *cubin, const CubinSymbol *symbol) {
    if (symbol->kind != SYMBOL_DATA ||
        (strncmp(symbol->name, "$str", 4) != 0 && strncmp(symbol->name, "_$_str", 6) != 0))
        return NULL;
    Bytes section = cubin->data.items[symbol->owner].initial;
    return bytes_hold(section, symbol->offset, symbol->size)
               ? string_at((Bytes){section.data + symbol->offset, symbol->size}, 0)
               : NULL;
}
