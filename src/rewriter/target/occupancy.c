#include "rewriter/target/occupancy.h"

enum { KIB = 1024 };

static const Multiprocessor multiprocessors[] = {
    {30, 64, 16, 64 * KIB, 4, 48 * KIB, 256, 0},    {37, 64, 16, 128 * KIB, 4, 112 * KIB, 256, 0},
    {50, 64, 32, 64 * KIB, 4, 64 * KIB, 256, 0},    {52, 64, 32, 64 * KIB, 4, 96 * KIB, 256, 0},
    {53, 64, 32, 64 * KIB, 4, 64 * KIB, 256, 0},    {60, 64, 32, 64 * KIB, 2, 64 * KIB, 256, 0},
    {61, 64, 32, 64 * KIB, 4, 96 * KIB, 256, 0},    {62, 64, 32, 64 * KIB, 4, 64 * KIB, 256, 0},
    {70, 64, 32, 64 * KIB, 4, 96 * KIB, 256, 0},    {75, 32, 16, 64 * KIB, 4, 64 * KIB, 256, 0},
    {80, 64, 32, 64 * KIB, 4, 164 * KIB, 128, KIB}, {86, 48, 16, 64 * KIB, 4, 100 * KIB, 128, KIB},
    {87, 48, 16, 64 * KIB, 4, 164 * KIB, 128, KIB}, {89, 48, 24, 64 * KIB, 4, 100 * KIB, 128, KIB},
    {90, 64, 32, 64 * KIB, 4, 228 * KIB, 128, KIB},
};

const Multiprocessor *multiprocessor_of(const Arch *arch) {
    const Multiprocessor *row = multiprocessors + COUNT_OF(multiprocessors) - 1;
    while (row > multiprocessors && row->first_sm > arch->sm)
        row--;
    return row;
}

static uint32_t warps_by_registers(const Multiprocessor *multiprocessor, uint32_t registers) {
    uint64_t per_warp = align_up(MAX(registers, 1U), REGISTER_STEP) * WARP_LANES;
    return MIN((uint32_t)(multiprocessor->registers / multiprocessor->partitions / per_warp) *
                   multiprocessor->partitions,
               multiprocessor->warps);
}

uint32_t resident_warps(const Arch *arch, const Resources *resources, uint32_t threads,
                        uint32_t dynamic_shared_bytes) {
    const Multiprocessor *multiprocessor = multiprocessor_of(arch);
    if (!threads) {
        uint32_t best = 0;
        for (threads = WARP_LANES; threads <= MAX_BLOCK_THREADS && best < multiprocessor->warps;
             threads *= 2) {
            uint32_t warps = resident_warps(arch, resources, threads, dynamic_shared_bytes);
            best = MAX(best, warps);
        }
        return best;
    }
    uint32_t block_warps = (uint32_t)(align_up(threads, WARP_LANES) / WARP_LANES);
    // From sm_90 a section that exists already counts the system's part.
    uint64_t fixed = arch->sm >= 90 ? MAX(resources->shared_bytes, multiprocessor->shared_reserve)
                                    : (uint64_t)resources->shared_bytes + multiprocessor->shared_reserve;
    uint64_t shared = align_up(fixed + dynamic_shared_bytes, multiprocessor->shared_step);
    uint32_t blocks =
        MIN(multiprocessor->blocks, warps_by_registers(multiprocessor, resources->registers) / block_warps);
    return block_warps * (shared ? MIN(blocks, (uint32_t)(multiprocessor->shared_bytes / shared)) : blocks);
}

uint32_t registers_allowed(const Arch *arch, const Resources *resources, uint32_t threads,
                           uint32_t dynamic_shared_bytes, uint32_t warps) {
    const Multiprocessor *multiprocessor = multiprocessor_of(arch);
    uint32_t allowed = resources->registers;
    Resources trial = *resources;
    for (trial.registers = (uint32_t)align_up(MAX(allowed, 1U), REGISTER_STEP); allowed < arch->max_registers;
         trial.registers += REGISTER_STEP) {
        if (threads ? resident_warps(arch, &trial, threads, dynamic_shared_bytes) < MAX(warps, 1U)
                    : warps_by_registers(multiprocessor, trial.registers) <
                          warps_by_registers(multiprocessor, resources->registers))
            break;
        allowed = MIN(trial.registers, arch->max_registers);
    }
    return allowed;
}
