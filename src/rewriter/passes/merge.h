#pragma once

#include "rewriter/rewriter.h"

// Turns split global, generic and shared accesses into wide ones. Where their alignment rests on parameters,
// the kernel tests those on entry, and keeps its old code for when they are misaligned. That doubles the
// code, so it comes after the passes that change the frame.
void pass_merge(Rewriter *rewriter);
