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

static inline ReadLists empty_read_lists(Arena *arena, const Values *values) {
    return (ReadLists){NEW(arena, uint32_t, values->all.count),
                       NEW_RAW(arena, uint32_t, values->reads.count)};
}

// Adds the reads of instructions [first, end), which follow all that are in the lists.
void link_reads(const Values *values, int32_t first, int32_t end, ReadLists lists);
// The code must have been analysed.
ReadLists list_all_reads(Rewriter *rewriter);
