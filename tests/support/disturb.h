// Ways to spoil a kernel's control codes, for testing what checks and rebuilds them.
#pragma once

#include "base/random.h"
#include "program/cfg.h"

// As text with no control codes would be assembled.
void strip_controls(Kernel *kernel);

// Deletes, repeats and replaces about one pure instruction in `rarity`, and gives some results another
// register. The kernel then computes something else, but is still well formed.
void edit_at_random(Arena *arena, Kernel *kernel, Random *random, unsigned rarity);

typedef enum { FAULT_WAIT, FAULT_STALL, FAULT_KINDS } FaultKind;

// Plants a fault at the instruction if it lends itself to one. The rules owe nothing to the checker's:
// - a wait goes when the instruction reads the result of the last one in its block to set that barrier, and
//   nothing else is waited for in between; a TEXDEPBAR likewise gets a count that is one too high;
// - a stall gets one cycle shorter when the next instruction reads this one's fixed-latency result.
bool plant_fault(Kernel *kernel, const Cfg *cfg, int32_t index, FaultKind kind);
