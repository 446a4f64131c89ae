// Demanded bits: which bits of each value can reach an effect.
#pragma once

#include "rewriter/analysis/bits.h"

// By value. Demand passes through copies, sums, products, logic, permutes, selects and phis. Any other
// instruction demands all that it takes of its operands, even if it is dead.
//
// With `facts`, the known bits that a loop carries are demanded too, for a pass that relies on them as it
// edits the loop. They may be NULL.
uint32_t *find_demand(Arena *arena, const Function *function, const BitFacts *facts);

// The bits of its value that one use demands.
uint32_t demand_of_use(const uint32_t *demanded, const Arg *use);
