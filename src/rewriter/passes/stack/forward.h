// Store-to-load forwarding in the frame.
#pragma once

#include "rewriter/analysis/frame.h"
#include "rewriter/target/target.h"

// Replaces the loads at fixed offsets whose contents are constants, or values that a register can hold until
// then. Returns whether there were any.
bool forward_stores(Frame *frame, const Target *target);
