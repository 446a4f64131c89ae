// What running two versions of a kernel, A and B, showed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { A, B, VERSIONS } Side;

static inline const char *side_name(Side side) {
    return side == A ? "A" : "B";
}

// In order of gravity.
typedef enum { VERDICT_SAME, VERDICT_UNDECIDED, VERDICT_DIFFERENT } Verdict;

static inline const char *verdict_name(Verdict verdict) {
    return verdict == VERDICT_SAME ? "same" : verdict == VERDICT_UNDECIDED ? "undecided" : "different";
}

// As an option, BACKEND_ANY prefers the GPU. As a result, it says that nothing had to run.
typedef enum { BACKEND_ANY, BACKEND_GPU, BACKEND_EMULATOR } Backend;

typedef struct {
    double median_ms;
    double spread; // the interquartile range, as a share of the median
} Timing;

// Places where the two codes differ, and the strongest way in which each was exercised.
typedef struct {
    uint32_t count;
    uint32_t launched; // by launches that took their own course
    uint32_t steered;  // by launches with forced branch outcomes
    uint32_t regions;  // as regions, from random register states
} EditCoverage;

typedef struct {
    Verdict verdict;
    Backend backend;
    const char *detail;    // the first difference, or why there is no decision; NULL when they agree
    const char *condition; // launches that B is refused, as --block allows; NULL when there are none
    uint64_t bytes_compared;
    uint64_t blocks_run, grid_blocks; // of a given launch
    // The rest is for the emulator.
    uint32_t made_up_launches;
    uint64_t steps;
    uint32_t stand_ins; // its RAN_ flags
    EditCoverage edits;
} Comparison;

static inline uint32_t edits_exercised(const EditCoverage *edits) {
    return edits->launched + edits->steered + edits->regions;
}

// Unless `doubt` is NULL, or the verdict is graver already.
static inline void leave_undecided(Comparison *comparison, const char *doubt) {
    if (doubt && comparison->verdict == VERDICT_SAME) {
        comparison->verdict = VERDICT_UNDECIDED;
        comparison->detail = doubt;
    }
}
