// What the parts of the checker share.
#pragma once

#include "timing/timing.h"
#include "validator/hazards/check.h"

typedef struct {
    Arena *arena;   // of the results
    Arena *scratch; // of everything else
    const Kernel *kernel;
    const Cfg *cfg;
    const Timing *timings;
    uint8_t *reported; // by instruction, a mask of HazardKinds
    Hazards hazards;
} Checker;

// The message goes on from the instruction's place and opcode.
void checker_report(Checker *checker, HazardKind kind, int32_t index, const char *format, ...) PRINTF_LIKE(4);

// "LDG at 0x0040".
const char *checker_name(const Checker *checker, int32_t index);

void check_stalls(Checker *checker);
void check_waits(Checker *checker);
void check_operands(Checker *checker);
