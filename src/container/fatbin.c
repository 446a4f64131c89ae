// Fatbins: a header, then entries back to back, each a header and a padded payload.
#include "container/layout.h"

#define FATBIN_MAGIC UINT32_C(0xba55ed50)

enum { KIND_PTX = 1, KIND_CUBIN = 2, ALIGNMENT = 8, MAX_NAME_BYTES = 255 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_EXACT_SM = 0x100000 };

typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
} FatbinHeader;

typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t packed_size, options_offset;
    uint16_t minor, major;
    uint32_t sm, name_offset, name_size;
    uint64_t flags, reserved, unpacked_size;
} EntryHeader;

static const uint64_t codec_flags[] = {[CODEC_LZ4] = FLAG_LZ4, [CODEC_ZSTD] = FLAG_ZSTD};

bool is_fatbin(Bytes bytes) {
    return bytes.size >= 4 && load_bytes(bytes.data, 4) == FATBIN_MAGIC;
}

static bool damaged(Error *error, const char *part) {
    return FAIL(error, SASSFIX_BAD_INPUT, "truncated or damaged fatbin: bad %s", part);
}

static ContainerEntry describe(Arena *arena, const EntryHeader *header, const Slot *slot,
                               ContainerEntry entry) {
    entry.kind = header->kind == KIND_CUBIN ? ENTRY_CUBIN
                 : header->kind == KIND_PTX ? ENTRY_PTX
                                            : ENTRY_OTHER;
    entry.sm = (int)MIN(header->sm, INT32_MAX);
    entry.exact_sm = header->flags & FLAG_EXACT_SM;
    entry.size = slot->codec == CODEC_NONE ? slot->payload.size : header->unpacked_size;
    if (!*entry.name && header->name_size && bytes_hold(slot->header, header->name_offset, header->name_size))
        entry.name = arena_printf(arena, "%.*s", (int)MIN(header->name_size, MAX_NAME_BYTES),
                                  slot->header.data + header->name_offset);
    // Such as a payload in a compression of the past or the future.
    if (entry.kind == ENTRY_CUBIN && slot->codec == CODEC_NONE && header->packed_size &&
        !is_elf(slot->payload))
        entry.kind = ENTRY_OTHER;
    return entry;
}

static bool read_entry(Arena *arena, Container *container, Bytes *rest, ContainerEntry model, Error *error) {
    EntryHeader header;
    if (rest->size < sizeof header)
        return damaged(error, "entry header");
    memcpy(&header, rest->data, sizeof header);
    if (header.header_size < sizeof header || !bytes_hold(*rest, header.header_size, header.payload_size))
        return damaged(error, "entry size");
    Slot slot = {.header = {rest->data, header.header_size},
                 .payload = {rest->data + header.header_size, header.payload_size},
                 .codec = header.flags & FLAG_ZSTD  ? CODEC_ZSTD
                          : header.flags & FLAG_LZ4 ? CODEC_LZ4
                                                    : CODEC_NONE};
    slot.packed_size = slot.codec == CODEC_NONE ? slot.payload.size : header.packed_size;
    if (slot.packed_size > slot.payload.size)
        return damaged(error, "compressed size");
    VEC_PUSH(arena, &container->layout->slots, slot);
    VEC_PUSH(arena, &container->entries, describe(arena, &header, &slot, model));
    size_t size = slot.header.size + slot.payload.size;
    *rest = (Bytes){rest->data + size, rest->size - size};
    return true;
}

// `bytes` comes in as all that is left of the region, and goes out as the fatbin.
static bool read_fatbin(Arena *arena, Container *container, Bytes *bytes, ContainerEntry model,
                        Error *error) {
    Layout *layout = container->layout;
    FatbinHeader header;
    if (bytes->size < sizeof header)
        return damaged(error, "header");
    memcpy(&header, bytes->data, sizeof header);
    if (header.header_size < sizeof header || !bytes_hold(*bytes, header.header_size, header.entries_size))
        return damaged(error, "size");
    bytes->size = header.header_size + header.entries_size;
    Fatbin fatbin = {.bytes = *bytes, .header_size = header.header_size, .slots.first = layout->slots.count};
    model.fatbin = layout->fatbins.count;
    for (Bytes rest = {bytes->data + header.header_size, header.entries_size}; rest.size;
         fatbin.slots.count++)
        if (!read_entry(arena, container, &rest, model, error))
            return false;
    VEC_PUSH(arena, &layout->fatbins, fatbin);
    return true;
}

bool region_read(Arena *arena, Container *container, Region region, ContainerEntry model, Error *error) {
    Layout *layout = container->layout;
    region.fatbins = (Range){layout->fatbins.count, 0};
    for (size_t offset = 0; offset < region.bytes.size;) {
        Bytes bytes = {region.bytes.data + offset, region.bytes.size - offset};
        if (!bytes.data[0]) { // padding
            offset++;
            continue;
        }
        if (!is_fatbin(bytes))
            return damaged(error, "magic number");
        if (!read_fatbin(arena, container, &bytes, model, error))
            return false;
        offset += bytes.size;
        region.fatbins.count++;
    }
    VEC_PUSH(arena, &layout->regions, region);
    return true;
}

static int compare_byte_to_fatbin(const void *key, const void *item) {
    const uint8_t *byte = key;
    Bytes bytes = ((const Fatbin *)item)->bytes;
    return byte < bytes.data ? -1 : byte >= bytes.data + bytes.size;
}

Fatbin *region_find(const Layout *layout, const Region *region, uint64_t offset) {
    if (offset >= region->bytes.size || !region->fatbins.count)
        return NULL;
    return bsearch(region->bytes.data + offset, layout->fatbins.items + region->fatbins.first,
                   region->fatbins.count, sizeof(Fatbin), compare_byte_to_fatbin);
}

void region_pin(const Layout *layout, const Region *region, uint64_t start, uint64_t end) {
    for (uint64_t offset = start; offset < end;) {
        Fatbin *fatbin = region_find(layout, region, offset);
        if (fatbin)
            fatbin->freedom = FATBIN_PINNED;
        offset = fatbin ? offset_in(region->bytes, fatbin->bytes) + fatbin->bytes.size : offset + 1;
    }
}

void region_mark_payload(const Layout *layout, const Region *region, uint64_t offset) {
    const Fatbin *fatbin = region_find(layout, region, offset);
    if (!fatbin)
        return;
    VEC_EACH (slot, SLICE(&layout->slots, fatbin->slots))
        slot->is_used_directly |= offset - offset_in(region->bytes, slot->payload) < EI_NIDENT;
}

// While a fatbin keeps its size, so does every slot in it.
static size_t payload_size(const Slot *slot, bool resized) {
    return resized && slot->replacement.data ? align_up(slot->replacement.size, ALIGNMENT)
                                             : slot->payload.size;
}

static bool needs_resizing(const Layout *layout, const Fatbin *fatbin) {
    VEC_EACH (slot, SLICE(&layout->slots, fatbin->slots))
        if (slot->replacement.size > slot->payload.size)
            return true;
    return false;
}

static size_t fatbin_size(const Layout *layout, const Fatbin *fatbin, bool resized) {
    size_t size = fatbin->header_size;
    VEC_EACH (slot, SLICE(&layout->slots, fatbin->slots))
        size += slot->header.size + payload_size(slot, resized);
    return size;
}

size_t region_plan(Layout *layout, const Region *region, bool compact) {
    size_t end = 0;
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins)) {
        bool closes_up = compact && fatbin->freedom != FATBIN_PINNED;
        size_t offset = offset_in(region->bytes, fatbin->bytes);
        fatbin->resized = closes_up || needs_resizing(layout, fatbin);
        fatbin->new_offset = closes_up || offset < end ? align_up(end, ALIGNMENT) : offset;
        fatbin->new_size = fatbin_size(layout, fatbin, fatbin->resized);
        end = fatbin->new_offset + fatbin->new_size;
    }
    return MAX(end, region->bytes.size);
}

static void write_replacement(const Slot *slot, size_t size, uint8_t *output) {
    EntryHeader header;
    memcpy(&header, slot->header.data, sizeof header);
    bool compressed = slot->replacement.codec != CODEC_NONE;
    header.payload_size = size;
    header.packed_size = compressed ? slot->replacement.size : 0;
    header.unpacked_size = compressed ? slot->replacement.unpacked_size : 0;
    header.flags |= codec_flags[slot->replacement.codec];
    memcpy(output, &header, sizeof header);
    memcpy(output + slot->header.size, slot->replacement.data, slot->replacement.size);
    memset(output + slot->header.size + slot->replacement.size, 0, size - slot->replacement.size);
}

size_t fatbin_write(const Layout *layout, const Fatbin *fatbin, bool resized, uint8_t *output) {
    size_t at = fatbin->header_size;
    memcpy(output, fatbin->bytes.data, at);
    VEC_EACH (slot, SLICE(&layout->slots, fatbin->slots)) {
        size_t size = payload_size(slot, resized);
        memcpy(output + at, slot->header.data, slot->header.size + (slot->replacement.data ? 0 : size));
        if (slot->replacement.data)
            write_replacement(slot, size, output + at);
        at += slot->header.size + size;
    }
    store_bytes(output + offsetof(FatbinHeader, entries_size), 8, at - fatbin->header_size);
    return at;
}

void region_write(Layout *layout, const Region *region, uint8_t *output, size_t size) {
    size_t end = 0;
    VEC_EACH (fatbin, SLICE(&layout->fatbins, region->fatbins)) {
        memset(output + end, 0, fatbin->new_offset - end);
        end = fatbin->new_offset + fatbin_write(layout, fatbin, fatbin->resized, output + fatbin->new_offset);
        VEC_EACH (slot, SLICE(&layout->slots, fatbin->slots))
            slot_release(slot);
    }
    memset(output + end, 0, size - end);
}

Bytes region_rebuild(Arena *arena, Layout *layout, const Region *region) {
    size_t size = region_plan(layout, region, false);
    uint8_t *output = arena_alloc_raw(arena, size, 1);
    region_write(layout, region, output, size);
    return (Bytes){output, size};
}
