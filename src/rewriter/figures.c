#include "rewriter/figures.h"

#include "rewriter/target/budget.h"
#include "rewriter/target/occupancy.h"

uint32_t count_instructions(const Kernel *kernel) {
    uint32_t count = 0;
    VEC_EACH (instruction, &kernel->code)
        count += instruction->opcode != OP_NOP;
    return count;
}

void measure_resources(const Kernel *kernel, const LaunchContract *contract, KernelFigures *figures) {
    // Without a hint, a kernel that demands one block shape still tells its size.
    uint32_t threads = hinted_threads(kernel->arch, &kernel->resources, contract);
    threads = threads ? threads : block_threads(kernel->resources.required_threads);
    figures->resources = kernel->resources;
    figures->resident_warps =
        resident_warps(kernel->arch, &kernel->resources, threads, contract->dynamic_shared_bytes);
    figures->max_warps = multiprocessor_of(kernel->arch)->warps;
}

KernelFigures measure_kernel(const Kernel *kernel, const LaunchContract *contract) {
    KernelFigures figures = {.instructions = count_instructions(kernel)};
    VEC_EACH (instruction, &kernel->code)
        figures.local_accesses += uses_local_memory(instruction);
    measure_resources(kernel, contract, &figures);
    return figures;
}
