// The static hazard checker: do a kernel's control codes and register count suit its instructions?
#pragma once

#include "program/cfg.h"

typedef enum {
    HAZARD_STALL,     // an instruction issues too early
    HAZARD_WAIT,      // a register is used while an asynchronous instruction may still access it
    HAZARD_REUSE,     // a reuse flag keeps a value that is overwritten
    HAZARD_REGISTERS, // a register beyond the kernel's count, or a misaligned tuple
} HazardKind;

typedef struct {
    HazardKind kind;
    int32_t index; // the instruction that suffers
    // One line that starts with the instruction's place: "0x0120: FADD reads R4 ...". The place is the
    // instruction's `origin`, or "instruction N" when it has none.
    const char *message;
} Hazard;

typedef VEC(Hazard) Hazards;

// Hazards come in code order, at most one of a kind per instruction. Unknown instructions are taken to access
// no register, so with any of them an empty result proves nothing.
Hazards hazard_check(Arena *arena, const Kernel *kernel, const Cfg *cfg);
