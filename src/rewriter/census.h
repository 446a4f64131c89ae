// Counts and finds instructions by opcode. One walk over the code serves all questions until the next commit.
#pragma once

#include "rewriter/rewriter.h"

uint32_t count_opcode(Rewriter *rewriter, Opcode opcode);
// In code order.
Indices find_opcode(Rewriter *rewriter, Opcode opcode);

// As count_instructions.
static inline uint32_t current_length(Rewriter *rewriter) {
    return (uint32_t)rewriter->kernel->code.count - count_opcode(rewriter, OP_NOP);
}
