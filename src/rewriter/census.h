// Finds the few instructions that a pass is after. One walk over the code serves all until the next commit.
#pragma once

#include "rewriter/rewriter.h"

uint32_t count_with_opcode(Rewriter *rewriter, Opcode opcode);
// In code order.
Indices find_with_opcode(Rewriter *rewriter, Opcode opcode);

// As count_instructions.
static inline uint32_t current_length(Rewriter *rewriter) {
    return (uint32_t)rewriter->kernel->code.count - count_with_opcode(rewriter, OP_NOP);
}

static inline bool counts_as_constant(const Analysis *analysis, ValueId id) {
    return !(analysis->demanded[id] & ~known_mask(analysis->known[id]));
}

// Whether the instruction's first register result has copied bits, or counts as a constant.
static inline bool has_traced_result(const Analysis *analysis, int32_t index) {
    ValueId result = register_result(&analysis->values, index);
    return (result != 0) & ((analysis->provenance[result] != NULL) | counts_as_constant(analysis, result));
}

// The needed instructions of which that holds, in code order. The code must have been analysed.
Indices find_traced_results(Rewriter *rewriter);
