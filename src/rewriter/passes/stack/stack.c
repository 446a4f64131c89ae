#include "rewriter/passes/stack/stack.h"

bool run_frame_pass(Function *function, const Target *target, Remarks *remarks, FramePass *pass) {
    Arena *scratch = arena_child(function->arena);
    Frame *frame = analyse_frame(scratch, function);
    bool changed = frame && pass(frame, target, remarks);
    arena_free(scratch);
    return changed;
}

Finding *add_array_remark(Remarks *remarks, Pass pass, const FrameArray *array) {
    const char *fault = arena_printf(
        remarks->arena, "a private array of %u bytes is indexed at run time, so it lives in local memory",
        4 * (array->end_word - array->first_word));
    return add_remark(
        remarks, pass, array->inst, fault,
        "keep it in shared memory, one column for each thread, or unroll until every index is constant");
}
