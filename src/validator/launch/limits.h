// Which launches the driver accepts for a kernel, and how that differs between two versions. The texts are
// NULL when there is nothing to say.
#pragma once

#include "validator/launch/comparison.h"
#include "validator/launch/launch.h"

// Static and dynamic shared memory together, unless the program asks the driver for more.
enum { USUAL_SHARED_LIMIT = 48 << 10 };

typedef struct {
    int sm;
    const CubinFunction *function;
} Launchable;

// Whether the kernel's declared bounds and its registers allow this block.
bool block_is_allowed(const uint32_t block[3], Launchable kernel);

// The most dynamic shared memory that a launch gets without asking for more.
uint32_t usual_dynamic_shared(const CubinFunction *kernel);

// Why the driver refuses the launch, and for which version. B is refused if A is not on some GPU that runs
// them.
const char *find_refusal(Arena *arena, const Launchable kernels[VERSIONS], const Launch *launch, Side *side);

// That fewer of B's blocks may be resident at once, for a cooperative launch. The driver refuses one whose
// blocks do not all fit, and that depends on the GPU's size.
const char *residency_difference(const Launchable kernels[VERSIONS], const Launch *launch);

// A difference in the blocks or the clusters that they declare.
const char *bounds_difference(Arena *arena, const Launchable kernels[VERSIONS]);

// That B's registers cost it a block size, or break A's cap.
const char *registers_difference(Arena *arena, const Launchable kernels[VERSIONS]);

// How much less dynamic shared memory a launch of B can ask for.
const char *shared_memory_difference(Arena *arena, const Launchable kernels[VERSIONS]);
