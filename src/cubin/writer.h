// The state that the steps of cubin_write share.
#pragma once

#include "cubin/internal.h"

typedef struct {
    Arena *arena;
    const Cubin *cubin;
    const FunctionUpdate *updates;
    ElfFile file;         // the edited copy
    Resources *resources; // of each function, once callers have been adjusted to their callees
    Error *error;
} Writer;

// The section's data, copied on first use so that it can be patched.
uint8_t *writer_edit(Writer *writer, uint32_t section);

// The update of the function that holds the symbol; NULL when no code moves there.
const FunctionUpdate *writer_update_at(const Writer *writer, uint32_t symbol);
// Where control that went to `offset` in that function goes now. Version 0 is the first, and the fallbacks
// count from 1.
uint32_t writer_place_in(const Writer *writer, const FunctionUpdate *update, size_t version, uint32_t offset);
// The place that symbols and unwinding tables describe. It is in the last version, because NVIDIA's tools
// take a function's own code to end where its first named subroutine starts. The entry stays at 0.
static inline uint32_t writer_place(const Writer *writer, const FunctionUpdate *update, uint32_t offset) {
    return offset ? writer_place_in(writer, update, update->fallbacks.count, offset) : 0;
}
// The version that holds the new offset.
size_t writer_version_at(const FunctionUpdate *update, uint32_t new_offset);

// The index of the first pair whose old offset is at least `offset`.
size_t offset_map_seek(const OffsetMap *map, uint32_t offset);

void settle_resources(Writer *writer);
bool write_attributes(Writer *writer);
void write_symbols(Writer *writer);
void write_relocations(Writer *writer);
bool write_debug_frame(Writer *writer);
// Moves relocations within the tables, so it runs after write_relocations.
bool write_line_tables(Writer *writer);

static inline Bytes bytes_of_text(const Text *text) {
    return (Bytes){(const uint8_t *)text->data, text->size};
}
