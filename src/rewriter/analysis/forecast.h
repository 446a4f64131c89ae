// For a pass that must judge a whole batch of changes before it makes any: how long the code is, and whether
// values that would live longer within their blocks still fit in the registers.
#pragma once

#include "rewriter/analysis/liveness.h"
#include "rewriter/target/target.h"

// By instruction: its number when the reachable blocks are taken in order.
uint32_t *number_insts(Arena *arena, const Function *function);

// The instructions that one thread runs, by block_frequency.
double insts_run(const Function *function);

// How many general values a pass may have live at once.
uint32_t values_allowed(const Function *function, const Target *target);

typedef struct {
    const Function *function;
    const Pressures *pressures;
    const uint32_t *numbers;
    int32_t *steps; // by number: how many more values are live there than at the instruction before
} Forecast;

Forecast forecast_begin(Arena *arena, const Function *function, const Pressures *pressures,
                        const uint32_t *numbers);

// `count` more values are live at the instructions from `first` up to, but not at, `end`.
static inline void add_live_range(Forecast *forecast, uint32_t first, uint32_t end, int count) {
    forecast->steps[first] += count;
    forecast->steps[end] -= count;
}

// Whether the pressure stays within `allowed` wherever it rises.
bool forecast_fits(const Forecast *forecast, uint32_t allowed);
