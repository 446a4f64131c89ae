// Where in the frame an indexed access lands, for code that no longer has the stack address.
#pragma once

#include "rewriter/passes/stack.h"

// An indexed access starts at byte `reg + addend` of the frame.
typedef struct {
    unsigned reg;
    int32_t addend;
} Index;

// Every computation of a stack address is repeated on offsets from the bottom of the frame, in shadow
// registers. Dead-code removal then keeps whichever of the two is still wanted. May use `scratch`.
Index index_of(FrameEdit *change, const FrameAccess *access, Builder *builder);
