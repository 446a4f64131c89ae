// The passes. Each leaves the kernel correct and within its register budget, and never touches a control
// code.
#pragma once

#include "rewriter/rewriter.h"

// Removes dead code, unpack/repack chains and the copies that passes made, until none are left. Passes call
// it through `settle`, so they may leave such things behind.
void simplify(Rewriter *rewriter);

// After the last pass: removes the compiler's copies too, and may spread registers for the scheduler.
void rename_finally(Rewriter *rewriter, bool spreads);

void pass_repack(Rewriter *rewriter);
void pass_local(Rewriter *rewriter);
void pass_tables(Rewriter *rewriter);
void pass_shared(Rewriter *rewriter);
void pass_arrays(Rewriter *rewriter);
