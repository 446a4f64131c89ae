// The cost model: a guess, in a multiprocessor's cycles for one warp, of what a kernel and its parts take.
// The constants were fitted to the sample workloads on an H100.
#pragma once

#include "rewriter/analysis/frame.h"

#define COST_ARITHMETIC 0.5
#define COST_SHARED 1.0
// For each distinct address in the warp.
#define COST_CONSTANT 2.0
// A change must promise this share of the kernel's time.
#define WORTHWHILE_GAIN 0.02

typedef struct Costs {
    const Frame *frame;
    double *frequency; // by block
    bool *varies;      // by value, for the addresses of indexed accesses: it may differ between lanes
    double total;
} Costs;

const Costs *costs_of(Frame *frame);

// The kernel's total without the frame analysis, so as if no local access spread over several places.
double base_cost(const Analysis *analysis);
// The share of the time that is saved when plain instructions go and `base_cost` falls like this.
double gain_of_fewer_instructions(double cost_before, double cost_after);

static inline double frequency_of(const Costs *costs, const FrameAccess *access) {
    return costs->frequency[costs->frame->analysis->cfg.block_of[access->index]];
}

// How many of its places the lanes of a warp are expected to reach at once.
double distinct_places(const Costs *costs, const FrameAccess *access);

// Of the part of an access that falls on the words [first, end), times its frequency.
double local_cost(const Costs *costs, const FrameAccess *access, uint32_t first, uint32_t end);

// Why moving the array out of local memory tends to lose even when its accesses get cheaper, or NULL.
const char *reason_to_stay(const Costs *costs, const FrameArray *array);

// The factor by which time grows when fewer warps are resident to hide latency.
double occupancy_penalty(uint32_t warps_before, uint32_t warps_after);
