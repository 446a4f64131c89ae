#include "validator/emulator/pages.h"

#include <stdlib.h>

#include "base/random.h"

enum { FIRST_SLOTS = 256, MAX_LOOSE_PAGES = 1 << 20, HEAP_BYTES = 8 << 20, HEAP_ALIGNMENT = 16 };

typedef struct {
    MemoryFill *fill;
    void *context;
} Filler;

typedef struct {
    uint64_t address;
    Page *page;
} Slot;

struct DeviceMemory {
    Arena *arena;
    uint64_t seed;
    Filler user, module;
    MemoryRanges buffers;
    Slot *slots; // open addressing; the count is a power of two
    size_t slot_count, page_count, loose_pages;
    uint64_t heap_used;
};

static void fill_with_hash(void *context, uint64_t address, uint8_t page[static MEMORY_PAGE_BYTES]) {
    const DeviceMemory *memory = context;
    Random random = {hash_mix(memory->seed) ^ hash_mix(address + 1)};
    for (unsigned offset = 0; offset < MEMORY_PAGE_BYTES; offset += 8)
        store_bytes(page + offset, 8, random_next(&random));
}

DeviceMemory *memory_create(Arena *arena, uint64_t seed) {
    DeviceMemory *memory = NEW(arena, DeviceMemory, 1);
    *memory = (DeviceMemory){.arena = arena,
                             .seed = seed,
                             .user = {fill_with_hash, memory},
                             .module = {fill_with_hash, memory},
                             .slots = NEW(arena, Slot, FIRST_SLOTS),
                             .slot_count = FIRST_SLOTS};
    return memory;
}

void memory_set_fill(DeviceMemory *memory, MemoryFill *fill, void *context) {
    memory->user = (Filler){fill, context};
}

void memory_set_module_fill(DeviceMemory *memory, MemoryFill *fill, void *context) {
    memory->module = (Filler){fill, context};
}

void memory_add_buffer(DeviceMemory *memory, uint64_t address, uint64_t size) {
    for (size_t i = 0; !memory->buffers.count && i < memory->slot_count; i++)
        if (memory->slots[i].page)
            memory->slots[i].page->valid = false;
    VEC_PUSH(memory->arena, &memory->buffers, (MemoryRange){address, size});
}

static bool is_module_address(uint64_t address) {
    return address >> 40 == MODULE_ADDRESSES >> 40;
}

static bool is_in_buffer(const DeviceMemory *memory, uint64_t address, uint64_t size) {
    VEC_EACH (buffer, &memory->buffers)
        if (size <= buffer->size && address - buffer->address <= buffer->size - size)
            return true;
    return false;
}

bool memory_is_valid(const DeviceMemory *memory, uint64_t address, uint64_t size) {
    return !memory->buffers.count || is_module_address(address) || is_in_buffer(memory, address, size);
}

bool memory_is_exhausted(const DeviceMemory *memory) {
    return memory->loose_pages > MAX_LOOSE_PAGES;
}

uint64_t memory_allocate(DeviceMemory *memory, uint64_t size) {
    if (size > HEAP_BYTES - memory->heap_used)
        return 0;
    uint64_t address = HEAP_ADDRESS + memory->heap_used;
    memory->heap_used += align_up(size, HEAP_ALIGNMENT);
    return address;
}

static Slot *find_slot(const DeviceMemory *memory, uint64_t address) {
    size_t index = address / MEMORY_PAGE_BYTES * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; index++) {
        Slot *slot = &memory->slots[index & (memory->slot_count - 1)];
        if (!slot->page || slot->address == address)
            return slot;
    }
}

static void grow_slots(DeviceMemory *memory) {
    const Slot *old = memory->slots;
    size_t old_count = memory->slot_count;
    memory->slot_count *= 4;
    memory->slots = NEW(memory->arena, Slot, memory->slot_count);
    for (size_t i = 0; i < old_count; i++)
        if (old[i].page)
            *find_slot(memory, old[i].address) = old[i];
}

static Page *add_page(DeviceMemory *memory, uint64_t address) {
    if (++memory->page_count * 2 > memory->slot_count)
        grow_slots(memory);
    Page *page = NEW(memory->arena, Page, 1);
    page->address = address;
    page->valid = memory_is_valid(memory, address, MEMORY_PAGE_BYTES);
    memory->loose_pages += !is_in_buffer(memory, address, MEMORY_PAGE_BYTES);
    const Filler *filler = is_module_address(address) ? &memory->module : &memory->user;
    filler->fill(filler->context, address, page->bytes);
    *find_slot(memory, address) = (Slot){address, page};
    return page;
}

Page *memory_page(DeviceMemory *memory, uint64_t address) {
    address -= address % MEMORY_PAGE_BYTES;
    Page *page = find_slot(memory, address)->page;
    return page ? page : add_page(memory, address);
}

// The part of a range that lies in its first page.
static uint8_t *first_piece(DeviceMemory *memory, uint64_t address, size_t size, size_t *piece) {
    size_t offset = address % MEMORY_PAGE_BYTES;
    *piece = MIN(size, MEMORY_PAGE_BYTES - offset);
    return memory_page(memory, address)->bytes + offset;
}

void memory_store(DeviceMemory *memory, uint64_t address, const void *data, size_t size) {
    for (size_t done = 0, piece; done < size; done += piece) {
        uint8_t *bytes = first_piece(memory, address + done, size - done, &piece);
        memcpy(bytes, (const uint8_t *)data + done, piece);
    }
}

void memory_load(DeviceMemory *memory, uint64_t address, void *data, size_t size) {
    for (size_t done = 0, piece; done < size; done += piece) {
        const uint8_t *bytes = first_piece(memory, address + done, size - done, &piece);
        memcpy((uint8_t *)data + done, bytes, piece);
    }
}

static bool byte_was_written(const Page *page, unsigned offset) {
    return page->written[offset / 64] >> offset % 64 & 1;
}

static bool page_was_written(const Page *page) {
    static const uint64_t none[COUNT_OF(page->written)];
    return page && memcmp(page->written, none, sizeof none) != 0;
}

static int compare_slots(const void *a, const void *b) {
    uint64_t first = ((const Slot *)a)->address, second = ((const Slot *)b)->address;
    return (first > second) - (first < second);
}

MemoryRanges memory_written(Arena *arena, const DeviceMemory *memory) {
    VEC(Slot) dirty = {0};
    for (size_t i = 0; i < memory->slot_count; i++)
        if (page_was_written(memory->slots[i].page))
            VEC_PUSH(arena, &dirty, memory->slots[i]);
    if (dirty.count)
        qsort(dirty.items, dirty.count, sizeof *dirty.items, compare_slots);
    MemoryRanges ranges = {0};
    VEC_EACH (slot, &dirty)
        for (unsigned offset = 0; offset < MEMORY_PAGE_BYTES; offset++) {
            if (!byte_was_written(slot->page, offset))
                continue;
            MemoryRange *last = ranges.count ? &ranges.items[ranges.count - 1] : NULL;
            if (last && last->address + last->size == slot->address + offset)
                last->size++;
            else
                VEC_PUSH(arena, &ranges, (MemoryRange){slot->address + offset, 1});
        }
    return ranges;
}

uint64_t memory_written_bytes(const DeviceMemory *memory) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < memory->slot_count; i++) {
        const Page *page = memory->slots[i].page;
        for (size_t word = 0; page && word < COUNT_OF(page->written); word++)
            bytes += page->written[word] ? __builtin_popcountll(page->written[word]) : 0;
    }
    return bytes;
}

// Lowers `*lowest` to the first byte written in `memory` that `other` does not share.
static bool find_written_difference(const DeviceMemory *memory, DeviceMemory *other, uint64_t *lowest) {
    bool found = false;
    for (size_t i = 0; i < memory->slot_count; i++) {
        const Page *page = memory->slots[i].page;
        if (!page_was_written(page))
            continue;
        const Page *counterpart = memory_page(other, page->address);
        if (!memcmp(page->bytes, counterpart->bytes, MEMORY_PAGE_BYTES))
            continue;
        for (unsigned offset = 0; offset < MEMORY_PAGE_BYTES; offset++)
            if (byte_was_written(page, offset) && page->bytes[offset] != counterpart->bytes[offset]) {
                *lowest = MIN(*lowest, page->address + offset);
                found = true;
            }
    }
    return found;
}

bool memory_find_difference(DeviceMemory *a, DeviceMemory *b, uint64_t *address) {
    *address = UINT64_MAX;
    bool in_a = find_written_difference(a, b, address);
    return find_written_difference(b, a, address) || in_a;
}
