// The numbers by which a report describes a kernel.
#pragma once

#include "isa/kernel.h"
#include "rewriter/plan/plan.h"

// Of a kernel with several versions, the two counts are those of the entry tests and the new version.
typedef struct {
    uint32_t instructions;   // without NOPs and padding
    uint32_t local_accesses; // LDL and STL
    uint32_t resident_warps; // per multiprocessor, at the contract's block size or the best one
    uint32_t max_warps;      // what the multiprocessor can hold
    Resources resources;
} KernelFigures;

KernelFigures measure_kernel(const Kernel *kernel, const LaunchContract *contract);
// Renews all but the two counts.
void measure_resources(const Kernel *kernel, const LaunchContract *contract, KernelFigures *figures);

// Without NOPs.
uint32_t count_instructions(const Kernel *kernel);
