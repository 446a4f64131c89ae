// The passes. Each leaves the kernel correct and within its register budget, and never touches a control
// code.
#pragma once

#include "rewriter/rewriter.h"

// Removes dead code, copies and unpack/repack chains until none are left. Other passes call it through
// `settle`, so they may leave such things behind.
void simplify(Rewriter *rewriter);

void pass_repack(Rewriter *rewriter);
void pass_local(Rewriter *rewriter);
void pass_tables(Rewriter *rewriter);
void pass_shared(Rewriter *rewriter);
void pass_arrays(Rewriter *rewriter);
