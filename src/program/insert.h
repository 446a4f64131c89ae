// Adds instructions to a kernel's code, and moves its labels to match.
#pragma once

#include "isa/kernel.h"

// One that goes before an instruction takes over its labels. One that goes after it runs only when control
// falls through it or returns from it. Any `target` is an index into the code as it is.
typedef struct {
    int32_t index;
    bool is_after;
    Instruction instruction;
} Insertion;

typedef VEC(Insertion) Insertions;

// Those at one place keep their order. They are marked as edited, and their parts must last as the kernel
// does.
void insert_instructions(Arena *scratch, Kernel *kernel, const Insertions *insertions);
