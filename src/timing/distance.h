// The cycles that must pass between the issue of two instructions.
#pragma once

#include "timing/timing.h"

typedef enum { NEED_RESULT, NEED_WRITE_ORDER, NEED_SOURCE_READ, NEED_BARRIER, NEED_SETTLING } Need;

typedef struct {
    uint32_t cycles;
    Need need;
    Location location; // of the first three needs
} Distance;

typedef enum {
    DISTANCE_SAFE,      // what the compiler keeps, even where the hardware may not need it
    DISTANCE_LEAST,     // what is known to be needed
    DISTANCE_EXCLUSIVE, // the same, when no thread runs both instructions
} DistanceMode;

// By the tables of latency.c, whatever their evidence.
Distance required_distance(const Arch *arch, const Timing *earlier, const Timing *later, DistanceMode mode);
