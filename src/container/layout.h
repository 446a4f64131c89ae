// Where a container's entries lie. A file has members (itself, unless it is an archive), a member has
// regions (its .nv_fatbin sections, or all of it), a region has fatbins, and a fatbin has slots.
#pragma once

#include "container/compression.h"
#include "container/container.h"
#include "cubin/elf_file.h"

typedef struct {
    Bytes header;  // empty for a bare cubin
    Bytes payload; // with its padding
    size_t packed_size;
    Codec codec;
    bool was_refused;
    bool is_used_directly; // the program points at the payload, which therefore cannot become compressed
    struct {
        uint8_t *data; // from malloc, because it outlives the arena of the thread that made it
        size_t size, unpacked_size;
        Codec codec;
    } replacement;
} Slot;

typedef struct {
    size_t first, count;
} Range;

typedef enum {
    FATBIN_FREE,    // what follows it can move out of its way
    FATBIN_MOVABLE, // in a linked file, where its wrapper can be pointed elsewhere
    FATBIN_PINNED,  // reached in some other way: it keeps its size, and in a linked file its address
} Freedom;

typedef struct {
    Bytes bytes;
    size_t header_size;
    Range slots;
    Freedom freedom;
    size_t running_copy; // where in its file the program finds it, if that is outside the section; else 0
    // Set by region_plan.
    size_t new_offset, new_size;
    bool resized; // its replaced slots take the size of what they hold
} Fatbin;

typedef struct {
    Bytes bytes;
    uint32_t section;
    Range fatbins;
} Region;

typedef struct {
    Bytes bytes;
    ContainerKind kind;
    Range slots, regions;
} Member;

typedef struct ContainerLayout {
    VEC(Slot) slots; // one for each of Container.entries
    VEC(Fatbin) fatbins;
    VEC(Region) regions;
    VEC(Member) members;
    uint64_t cubin_bytes; // uncompressed, in all
} Layout;

// A range of a vector, for VEC_EACH.
#define SLICE(vec, range)                                                                                    \
    (&(__typeof__(*(vec))){(range).count ? (vec)->items + (range).first : NULL, (range).count, 0})

static inline size_t offset_in(Bytes whole, Bytes part) {
    return part.data - whole.data;
}

static inline void slot_release(Slot *slot) {
    free(slot->replacement.data);
    slot->replacement.data = NULL;
}

// fatbin.c
bool is_fatbin(Bytes bytes);
// Adds a region and everything in it. Its entries start out as copies of `model`.
bool region_read(Arena *arena, Container *container, Region region, ContainerEntry model, Error *error);
// The fatbin that holds that byte of the region, or NULL.
Fatbin *region_find(const Layout *layout, const Region *region, uint64_t offset);
// Pins the fatbins that hold any byte from `start` up to `end`.
void region_pin(const Layout *layout, const Region *region, uint64_t start, uint64_t end);
// Takes note that the program points at that byte, in case a payload starts there.
void region_mark_payload(const Layout *layout, const Region *region, uint64_t offset);
// Places the fatbins so that as little as possible moves, and returns the region's new size. With
// `compact`, fatbins close up wherever they can.
size_t region_plan(Layout *layout, const Region *region, bool compact);
// `size` is the planned one. Replacements are released as it fills, to keep memory low.
void region_write(Layout *layout, const Region *region, uint8_t *output, size_t size);
// Returns the size written.
size_t fatbin_write(const Layout *layout, const Fatbin *fatbin, bool resized, uint8_t *output);
// Plans and writes a region that is free to grow.
Bytes region_rebuild(Arena *arena, Layout *layout, const Region *region);

// object.c and linked.c
bool object_write(Arena *arena, Layout *layout, const Member *member, Bytes *image, Error *error);
void linked_find_movable(Arena *arena, Layout *layout, const ElfFile *file, const Region *region);
bool linked_write(Arena *arena, Layout *layout, const Member *member, Bytes *image, Error *error);

// member.c. Reading ignores what is neither a cubin, a fatbin nor a host ELF file.
bool member_read(Arena *arena, Container *container, Bytes bytes, const char *name, Error *error);
bool member_is_replaced(const Layout *layout, const Member *member);
bool member_write(Arena *arena, Layout *layout, const Member *member, Bytes *image, Error *error);

// archive.c
bool is_archive(Bytes bytes);
bool archive_read(Arena *arena, Container *container, Error *error);
bool archive_write(Arena *arena, const Container *container, Bytes *image, Error *error);
