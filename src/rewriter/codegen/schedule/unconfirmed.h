// The distances that stand in where no confirmed rule covers a pair of instructions: the compiler's own if it
// scheduled that very pair, and otherwise the longest latency.
#pragma once

#include "timing/timing.h"

// An instruction as the compiler left it.
typedef struct {
    Timing timing;
    Control control;
    uint32_t issue; // the sum of all stalls before it in the section
} Compiled;

// Decodes the kernel's original code as far as it is asked for.
typedef struct {
    Arena *arena;
    const Kernel *kernel;
    uint32_t *issues;          // by word of the section
    const Compiled **compiled; // by instruction
    bool *looked_up;
} CompiledCode;

CompiledCode compiled_code(Arena *arena, const Kernel *kernel);

// NULL if the instruction is new, or differs from its original in more than its registers and immediates.
const Compiled *compiled_as(CompiledCode *code, int32_t index);

typedef struct {
    unsigned cycles;   // 0 where the tables decide alone
    bool is_compilers; // shorter than the longest latency, so the yield flags between the two must stay too
} Fallback;

// Gives 0 if `elapsed` cycles are enough in any case.
Fallback fallback_distance(CompiledCode *code, const Timing *timings, int32_t earlier, int32_t later,
                           unsigned elapsed);
