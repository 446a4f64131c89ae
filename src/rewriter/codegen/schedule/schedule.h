// List scheduling of changed blocks, and the cycle estimate that guides it.
#pragma once

#include "program/cfg.h"

// Reorders instructions inside the blocks that have edit marks, where the estimate improves. Labels and `cfg`
// stay valid. Call control_rebuild afterwards. Returns how many blocks changed.
size_t schedule_blocks(Arena *arena, Kernel *kernel, const Cfg *cfg);

// The cycles that one warp alone needs for the block, from its dependences and typical memory latencies.
// Control codes play no part, so it can be asked between passes.
uint32_t estimate_block_cycles(Arena *scratch, const Kernel *kernel, const Block *block);
