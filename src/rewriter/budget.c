#include "rewriter/budget.h"

#include "rewriter/target/launch.h"
#include "rewriter/target/occupancy.h"

uint32_t hinted_threads(const Arch *arch, const Resources *resources, const LaunchContract *contract) {
    uint32_t threads = block_threads(contract->block), declared = declared_threads(resources);
    if (declared && (contract->declared_block || threads > declared))
        threads = declared;
    bool can_launch = threads && threads <= MAX_BLOCK_THREADS &&
                      threads >= block_threads(resources->required_threads) &&
                      resident_warps(arch, resources, threads, contract->dynamic_shared_bytes);
    return can_launch ? threads : 0;
}

static uint32_t find_register_ceiling(const Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    const Resources *resources = &kernel->resources;
    if (rewriter->shares_registers)
        return resources->registers;
    uint32_t ceiling = registers_keeping_largest_block(kernel->arch, resources);
    if (!rewriter->threads || rewriter->keeps_occupancy)
        ceiling = MIN(ceiling, registers_keeping_occupancy(kernel->arch, resources));
    if (resources->register_limit)
        ceiling = MIN(ceiling, MAX(resources->register_limit, resources->registers));
    return ceiling;
}

void set_budget(Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    const LaunchContract *contract = &rewriter->plan->contract;
    rewriter->threads = hinted_threads(kernel->arch, &kernel->resources, contract);
    rewriter->keeps_occupancy = contract->cooperative || may_wait_for_other_blocks(kernel, rewriter->cfg);
    rewriter->register_ceiling = find_register_ceiling(rewriter);
    rewriter->register_budget = register_budget_for(
        rewriter, &kernel->resources,
        resident_warps(kernel->arch, &kernel->resources, rewriter->threads, contract->dynamic_shared_bytes));
}

uint32_t register_budget_for(const Rewriter *rewriter, const Resources *resources, uint32_t warps) {
    if (!rewriter->threads)
        return rewriter->register_ceiling;
    return MIN(rewriter->register_ceiling,
               registers_for_warps(rewriter->kernel->arch, resources, rewriter->threads,
                                   rewriter->plan->contract.dynamic_shared_bytes, warps));
}

const char *obstacle_to_more_shared(const Rewriter *rewriter) {
    const LaunchContract *contract = &rewriter->plan->contract;
    // Even a little costs resident blocks when they are small, or when the program prefers a large L1.
    if (rewriter->keeps_occupancy)
        return contract->cooperative
                   ? "a cooperative launch needs every block that is resident now"
                   : "the kernel may wait for other blocks, so it needs every one that is resident now";
    VEC_EACH (instruction, &rewriter->kernel->code)
        if (reads_shared_size(instruction))
            return "the kernel reads the size of its shared memory";
    if (contract->promises_dynamic_shared)
        return NULL;
    if (contract->has_dynamic_shared || contract->dynamic_shared_bytes)
        return "the program gives the kernel dynamic shared memory; state the most with --dynamic-shared";
    if (may_use_dynamic_shared(rewriter->kernel))
        return "the kernel may use dynamic shared memory; state the most, or 0, with --dynamic-shared";
    return NULL;
}

// Past 48 KiB a launch works only if the program has asked the driver for more, which it need not have done
// for every launch. Up to there, every GPU has room.
uint32_t shared_budget(const Rewriter *rewriter) {
    uint32_t dynamic = rewriter->plan->contract.dynamic_shared_bytes;
    return rewriter->kernel->function->shared_start + MAX_STATIC_SHARED_BYTES -
           MIN(dynamic, (uint32_t)MAX_STATIC_SHARED_BYTES);
}
