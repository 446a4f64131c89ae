// The static hazard checker: do a kernel's control codes and register count suit its instructions?
#pragma once

#include "flow/cfg.h"

typedef enum {
    HAZARD_STALL,     // an instruction issues too early
    HAZARD_WAIT,      // a register is used while an asynchronous instruction may still access it
    HAZARD_REUSE,     // a reuse flag keeps a value that is overwritten
    HAZARD_REGISTERS, // a register beyond the kernel's count, or a misaligned tuple
} HazardKind;

#define ALL_HAZARDS (~0U)

typedef struct {
    HazardKind kind;
    int32_t index; // the instruction that suffers
    // One line that starts with the instruction's place: "0x0120: FADD reads R4 ...". The place is the
    // instruction's `origin`, or "instruction N" when it has none.
    const char *message;
} Hazard;

typedef VEC(Hazard) Hazards;

// What the first check of a kernel's stalls leaves for later ones, which need not walk again the stretches of
// code that are just as they were. Give it an arena and zero the rest.
typedef struct {
    Arena *arena;
    const struct Timing *timings;
    struct ClearedStretch *stretches; // by the word that each began at
} Cleared;

// Hazards come in code order, at most one of a kind per instruction. Unknown instructions are taken to access
// no register, so with any of them an empty result proves nothing.
// `kinds` is a mask of `1 << kind`. `cleared` may be NULL.
Hazards hazard_check_for(Arena *arena, const Kernel *kernel, const Cfg *cfg, unsigned kinds,
                         Cleared *cleared);

static inline Hazards hazard_check(Arena *arena, const Kernel *kernel, const Cfg *cfg) {
    return hazard_check_for(arena, kernel, cfg, ALL_HAZARDS, NULL);
}
