// How many warps of a kernel fit on a multiprocessor.
#pragma once

#include "cubin/cubin.h"
#include "isa/arch.h"

enum { REGISTER_STEP = 8, MAX_STATIC_SHARED_BYTES = 48 << 10 };

typedef struct {
    int sm;
    uint32_t warps, blocks;
    uint32_t registers, partitions; // a warp's registers lie in one partition
    uint32_t block_registers;       // the most that one block may have
    uint32_t shared_bytes;
    uint32_t shared_step, shared_reserve; // a block's share is rounded up, after the system's part is added
} Multiprocessor;

const Multiprocessor *multiprocessor_of(const Arch *arch);

// Of a block's shape, in which an extent of 0 after the first counts as 1.
static inline uint32_t block_threads(const uint32_t shape[3]) {
    return shape[0] * MAX(shape[1], 1U) * MAX(shape[2], 1U);
}

// The most threads that the kernel's own attributes allow in a block; 0 when they say nothing.
static inline uint32_t declared_threads(const Resources *resources) {
    return block_threads(resources->required_threads[0] ? resources->required_threads
                                                        : resources->max_threads);
}

// With `threads` 0, for the block size that does best.
uint32_t resident_warps(const Arch *arch, const Resources *resources, uint32_t threads,
                        uint32_t dynamic_shared_bytes);

// The largest register count that keeps `warps` warps resident in blocks of `threads`.
uint32_t registers_for_warps(const Arch *arch, const Resources *resources, uint32_t threads,
                             uint32_t dynamic_shared_bytes, uint32_t warps);

// These two hold on every GPU that can run the architecture's code: the later ones of its generation too.

// The largest register count that costs no block size a resident warp.
uint32_t registers_keeping_occupancy(const Arch *arch, const Resources *resources);
// The largest register count with which the largest block that can be launched stays the same.
uint32_t registers_keeping_largest_block(const Arch *arch, const Resources *resources);
