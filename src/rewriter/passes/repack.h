// Unpack/repack removal. Needs provenance and demand; keeps the graph and every demanded bit.
#pragma once

#include "rewriter/coalesce.h"

// One walk over the analysed code. Returns whether it changed it. If not, `copies` has those that only
// renaming can remove.
bool sweep_kernel(Rewriter *rewriter, Copies *copies);
