// Runs SASS text in the emulator.
#pragma once

#include "validator/emulator/emulator.h"

enum { TEST_BUFFER_WORDS = 128 };

typedef struct {
    RunResult result;
    Emulator *emulator;
    const CubinFunction *function;
    uint32_t words[TEST_BUFFER_WORDS]; // the buffer afterwards; it starts as 100, 101 and so on
} Emulation;

// The text starts with the thread's index in R0, and the address of its word of the buffer in R2 and R3.
// `launch` gives the options, and a block of other than 32 threads.
Emulation emulate_with(int sm, const char *text, EmulatedLaunch launch);
Emulation emulate(int sm, const char *text);

// The two steps of that, for code that is rewritten in between. `words`, unless NULL, fill the buffer. Any
// parameters in `launch` must start with its address, EMULATOR_FIRST_ADDRESS.
const char *emulation_prologue(int sm);
Emulation emulate_cubin(const Cubin *cubin, const uint32_t *words, EmulatedLaunch launch);

void assert_finishes(const Emulation *emulation);
// `cause` is part of the message.
void assert_faults(Emulation emulation, Fault fault, const char *cause);
