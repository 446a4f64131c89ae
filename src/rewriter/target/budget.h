// What a rewrite may spend in registers and shared memory. Every version of a kernel is charged for both, so
// a launch that was valid must stay valid with them, whether or not it fits the hint.
#pragma once

#include "rewriter/ir/ir.h"
#include "rewriter/target/target.h"

// The block size that the rewrite is tuned for; 0 when there is no hint, or the kernel cannot be launched so.
uint32_t hinted_threads(const Arch *arch, const Resources *resources, const LaunchContract *contract);

// The target for a function that was just lifted from a kernel with this graph.
Target target_for(const Function *function, const Cfg *cfg, const RewritePlan *plan);

// The register count that the compiler's code could rise to at no cost in occupancy, or what --reallocate
// asks for.
uint32_t initial_register_budget(const Target *target, const Resources *resources);
// The register count that keeps `warps` warps resident at the hinted block size, within the ceiling.
uint32_t register_budget_for(const Target *target, const Resources *resources, uint32_t warps);

// Why the kernel may gain no static shared memory, or NULL.
const char *obstacle_to_more_shared(const Function *function, const Target *target);
// The size that its static shared memory may then grow to.
uint32_t shared_budget(const Function *function, const Target *target);
