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
// The index's register is never one of the program's, so it outlasts whatever the access writes.
Index index_of(FrameEdit *change, const FrameAccess *access, Builder *builder);
