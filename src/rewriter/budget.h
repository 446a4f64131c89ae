// What a rewrite may spend in registers and shared memory. Every version of a kernel is charged for both, so
// a launch that was valid must stay valid with them, whether or not it fits the hint.
#pragma once

#include "rewriter/rewriter.h"

// The block size that the rewrite is tuned for; 0 when there is no hint, or the kernel cannot be launched so.
uint32_t hinted_threads(const Arch *arch, const Resources *resources, const LaunchContract *contract);

// Fills in the rewriter's `threads`, `keeps_occupancy`, `register_ceiling` and `register_budget`.
void set_budget(Rewriter *rewriter);

// The register count that keeps `warps` warps resident at the hinted block size, within the ceiling.
uint32_t register_budget_for(const Rewriter *rewriter, const Resources *resources, uint32_t warps);

// Why the kernel may gain no static shared memory, or NULL.
const char *obstacle_to_more_shared(const Rewriter *rewriter);
// The size that its static shared memory may then grow to.
uint32_t shared_budget(const Rewriter *rewriter);
