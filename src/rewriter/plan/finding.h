// What the user is told of a kernel's faults.
#pragma once

#include "base/vec.h"
#include "rewriter/plan/plan.h"

// One fault that a pass saw.
typedef struct {
    Pass pass;
    uint32_t offset; // of an instruction that shows it, in the original code
    const char *fault;
    bool fixed;
    bool needs_contract; // it would be fixed under --block
    bool declined;       // safe to fix, but the cost model expects no gain; forcing the pass would fix it
    const char *outcome; // what was done, or why not
    const char *source_fix;
    double gain; // the cost model's guess of the share of the kernel's time that a fix saves, 0 to 1
} Finding;

typedef VEC(Finding) Findings;

// A bit for each pass that fixed something.
static inline uint32_t passes_that_acted(const Findings *findings) {
    uint32_t passes = 0;
    VEC_EACH (finding, findings)
        passes |= (uint32_t)finding->fixed << finding->pass;
    return passes;
}
