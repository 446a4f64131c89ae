// Gives the temporaries of passes a real place. The compiler's own choices stand unless they are in the way.
#pragma once

#include "rewriter/rewriter.h"

// Makes the register count at most `limit`, or returns false.
bool fit_registers(Rewriter *rewriter, uint32_t limit);
