// The timing probe's code, for sm_50 and later. It runs a pair of instructions at each distance, on changing
// data, and compares the results with those of the same pair far apart.
#pragma once

#include "support/pairs.h"

// How the distance is made up.
typedef enum {
    SPACING_STALL,
    SPACING_YIELDING_STALL,
    SPACING_NOPS,
    SPACING_YIELDING_NOPS,
    SPACING_BUSY_PIPE,       // a stall, and the first instruction follows another like it
    SPACING_LONG_UNYIELDING, // one stall of 12 to 15 without a yield, which compilers never emit
    SPACINGS
} Spacing;

enum { LONGEST_PROBED = 15 };

// What the GPU writes for one pair: 1 where the results differed. The distance 0 runs the two in the wrong
// order, which must change the results for the probe to see anything.
typedef uint8_t Failures[SPACINGS][LONGEST_PROBED + 1];

// What the code expects of its launch.
enum { PROBE_BLOCK = 512, PROBE_REGISTERS = 64, PROBE_FRAME = 256, PROBE_SLOT = 64 };
enum { PROBE_SHARED = 0x400 + PROBE_SLOT * (PROBE_BLOCK + 1) };

// A kernel with the parameters of host.cu. It ends with its EXIT, at `*exit_offset`, and padding.
Bytes probe_kernel(Arena *arena, const Pair *pairs, size_t count, uint32_t *exit_offset);
