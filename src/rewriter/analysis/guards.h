// What a use sees of a value whose definition is guarded.
#pragma once

#include "rewriter/ir/ir.h"

typedef struct {
    Value *value;
    bool is_output; // it is what the definition computed, never the old value
} Seen;

// A use under the definition's guard sees the output, and one under the opposite guard the old value.
Seen seen_by(const Arg *use);
