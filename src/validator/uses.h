// Which registers and which memory instructions use.
#pragma once

#include "flow/cfg.h"
#include "isa/access.h"

// The nearest instruction before a guarded one that writes its guard, or -1.
int32_t find_guard_source(const Kernel *kernel, int32_t index);

// Whether some path from instruction `start` reads the location before it is overwritten.
bool is_live_from(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t start, Location location);

// Loads, stores and atomics.
bool accesses_memory(const Instruction *instruction);
bool accesses_shared_memory(const Instruction *instruction);
bool accesses_global_memory(const Instruction *instruction);
