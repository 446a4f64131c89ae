// The emulated GPU's global memory: 64-bit addresses, with pages that appear on first touch.
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

enum { MEMORY_PAGE_BYTES = 256 };

typedef struct DeviceMemory DeviceMemory;

// Gives one page its first contents. `address` is a multiple of MEMORY_PAGE_BYTES.
typedef void MemoryFill(void *context, uint64_t address, uint8_t page[static MEMORY_PAGE_BYTES]);

// Untouched memory holds a hash of `seed` and its address, and every address is valid.
DeviceMemory *memory_create(Arena *arena, uint64_t seed);
void memory_set_fill(DeviceMemory *memory, MemoryFill *fill, void *context);

// Once there is a buffer, an access outside all buffers (and the module's own variables) is a fault.
void memory_add_buffer(DeviceMemory *memory, uint64_t address, uint64_t size);

// The host's accesses: never checked, and not recorded as written.
void memory_store(DeviceMemory *memory, uint64_t address, const void *data, size_t size);
void memory_load(DeviceMemory *memory, uint64_t address, void *data, size_t size);

typedef struct {
    uint64_t address, size;
} MemoryRange;
typedef VEC(MemoryRange) MemoryRanges;

// What kernels wrote, in ascending order, with neighbours joined.
MemoryRanges memory_written(Arena *arena, const DeviceMemory *memory);
uint64_t memory_written_bytes(const DeviceMemory *memory);

// Finds the lowest byte that kernels wrote in either memory and that now differs between them.
bool memory_find_difference(DeviceMemory *a, DeviceMemory *b, uint64_t *address);
