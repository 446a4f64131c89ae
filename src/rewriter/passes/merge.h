#pragma once

#include "rewriter/rewriter.h"

// Turns split global, generic and shared accesses into wide ones. Where their alignment rests on parameters,
// the kernel tests those on entry, and keeps its old code for when they are misaligned. It comes last, so
// that this fallback has the fixes of the other passes.
void pass_merge(Rewriter *rewriter);
