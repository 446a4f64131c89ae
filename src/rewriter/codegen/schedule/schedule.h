// List scheduling of changed blocks.
#pragma once

#include "program/cfg.h"

// Reorders instructions inside the blocks that have edit marks, where the estimate improves. Labels and `cfg`
// stay valid. Call control_rebuild afterwards. Returns how many blocks changed.
size_t schedule_blocks(Arena *arena, Kernel *kernel, const Cfg *cfg);
