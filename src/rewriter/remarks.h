// What passes say about the faults that they saw, whether they fixed them or not.
#pragma once

#include "rewriter/ir/ir.h"
#include "rewriter/rewrite.h"

typedef struct {
    Arena *arena; // for their texts too
    Findings findings;
} Remarks;

// Starts a finding about the instruction, for the pass to fill in. The pointer lasts until the next one.
Finding *add_remark(Remarks *remarks, Pass pass, const Inst *inst, const char *fault, const char *source_fix);
