// Unrolls the short loops whose counters index the frame, so that the passes find fixed offsets there. It is
// done to the machine code, before the lifting that the passes see, so that the result can be dropped.
#pragma once

#include "rewriter/pipeline.h"

typedef struct {
    Kernel kernel;
    Cfg cfg;
    uint32_t loop_count;
    uint32_t offset;  // of the first loop in the original
    bool *is_in_loop; // by offset in the original, in words
} Unrolled;

// NULL when there is no such loop.
const Unrolled *unroll_short_loops(Arena *arena, const Kernel *kernel, const Cfg *cfg,
                                   const RewritePlan *plan);

// After the passes have run on the original: whether those loops still use the stack, or selects or shared
// memory in its place.
bool calls_for_unrolling(const Unrolled *unrolled, const Pipeline *pipeline);

// After the passes have run on the unrolled code: whether all that its loops kept on the stack is in
// registers. If so, a remark says what was done.
bool confirm_unrolling(const Unrolled *unrolled, Pipeline *pipeline);
