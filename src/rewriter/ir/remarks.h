// What passes say about the faults that they saw, whether they fixed them or not.
#pragma once

#include "rewriter/ir/ir.h"
#include "rewriter/plan/finding.h"

typedef struct {
    Arena *arena; // for their texts too
    Findings findings;
} Remarks;

// Starts a finding about the instruction, for the pass to fill in. The pointer lasts until the next one.
Finding *add_remark(Remarks *remarks, Pass pass, const Inst *inst, const char *fault, const char *source_fix);

// The instructions that a pass has changed, for a pass that makes one remark on them all.
typedef struct {
    const Inst *first;
    size_t count;
} Changes;

static inline void count_change(Changes *changes, const Inst *inst) {
    if (!changes->count++)
        changes->first = inst;
}

// Leaves a finding whose outcome is like "`verb` 3 instructions". Returns false, and leaves none, for no
// change.
bool remark_on_changes(Remarks *remarks, Pass pass, Changes changes, const char *verb, const char *fault,
                       const char *source_fix);
