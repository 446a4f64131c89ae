// Global memory as kernels see it.
#pragma once

#include "validator/emulator/memory.h"

typedef struct {
    uint8_t bytes[MEMORY_PAGE_BYTES];
    uint64_t written[MEMORY_PAGE_BYTES / 64]; // a bit for each byte
    uint64_t address;
    bool valid; // all of it may be accessed
} Page;

// The module has 256 areas of 4 GB. Its sections of variables take them from the first up.
#define MODULE_ADDRESSES UINT64_C(0x7e0000000000)
#define MODULE_AREA(index) (MODULE_ADDRESSES + ((uint64_t)(index) << 32))
#define WORKSPACE_ADDRESS MODULE_AREA(0xfc)
#define DRIVER_BANK_ADDRESS MODULE_AREA(0xfd)
#define SURFACE_ADDRESS MODULE_AREA(0xfe)
#define HEAP_ADDRESS MODULE_AREA(0xff)

void memory_set_module_fill(DeviceMemory *memory, MemoryFill *fill, void *context);

Page *memory_page(DeviceMemory *memory, uint64_t address);
bool memory_is_valid(const DeviceMemory *memory, uint64_t address, uint64_t size);

// True once accesses outside any buffer have made more pages appear than a host should hold.
bool memory_is_exhausted(const DeviceMemory *memory);

// For the device's malloc.
uint64_t memory_allocate(DeviceMemory *memory, uint64_t size);

// The bytes must not cross a multiple of 64.
static inline void page_mark_written(Page *page, unsigned offset, unsigned size) {
    page->written[offset / 64] |= low_mask(size) << offset % 64;
}
