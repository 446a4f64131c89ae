// Reuse flags keep a source register in its operand slot's cache for the next instruction that uses the slot.
#pragma once

#include "timing/timing.h"

typedef struct {
    uint8_t reg;    // in the slot; RZ when the instruction has no register there
    int32_t reader; // the slot's next user, if it reads the same register; or -1
    int32_t writer; // an instruction that overwrites the register before that, or -1
} Reuse;

// `slot` is a bit of Control.reuse. Looks no further than `end`.
Reuse follow_reuse(const Kernel *kernel, const Timing *timings, int32_t index, int32_t end, unsigned slot);

// Clears the flags that edits may have made wrong, and sets those that pay. Yield flags must be final.
void rebuild_reuse(Kernel *kernel, const Timing *timings, const Block *block);
