// Runs the passes of plan/pass_list.h on one function.
#pragma once

#include "base/text.h"
#include "rewriter/gain.h"
#include "rewriter/target/target.h"

typedef struct {
    Function *function;
    Target target;
    Remarks remarks;
    Gains gains;
    Text listing; // the IR at the points that the plan asks for
} Pipeline;

// Fails only when the plan has the IR verified, and a pass breaks it.
bool run_passes(Pipeline *pipeline, Error *error);
