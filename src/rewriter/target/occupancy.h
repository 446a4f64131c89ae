// How many warps of a kernel fit on a multiprocessor.
#pragma once

#include "cubin/cubin.h"
#include "isa/arch.h"

enum { REGISTER_STEP = 8, MAX_STATIC_SHARED_BYTES = 48 << 10 };

typedef struct {
    int first_sm;
    uint32_t warps, blocks;
    uint32_t registers, partitions; // a warp's registers lie in one partition
    uint32_t shared_bytes;
    uint32_t shared_step, shared_reserve; // a block's share is rounded up, after the system's part is added
} Multiprocessor;

const Multiprocessor *multiprocessor_of(const Arch *arch);

// Of a block's shape, in which an extent of 0 after the first counts as 1.
static inline uint32_t block_threads(const uint32_t shape[3]) {
    return shape[0] * MAX(shape[1], 1U) * MAX(shape[2], 1U);
}

// With `threads` 0, for the block size that does best.
uint32_t resident_warps(const Arch *arch, const Resources *resources, uint32_t threads,
                        uint32_t dynamic_shared_bytes);

// The largest register count that keeps `warps` warps resident. With `threads` 0 it keeps, for every block
// size, all that were resident before.
uint32_t registers_allowed(const Arch *arch, const Resources *resources, uint32_t threads,
                           uint32_t dynamic_shared_bytes, uint32_t warps);
