#pragma once

#include "rewriter/passes/pass.h"

// A warp's loads return in order, so a wide load that hits the cache still waits for every miss before it.
// In loops with wide loads, this issues the remaining read-only word loads together, with the arithmetic
// that they need, so that their misses overlap. It does nothing unless the registers allow it.
void gather_loads(Arena *scratch, Function *function, const Target *target);
