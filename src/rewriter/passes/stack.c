#include "rewriter/passes/stack.h"

#include "rewriter/analysis/liveness.h"
#include "rewriter/census.h"

// Each one costs an analysis of the whole kernel.
enum { MAX_VISITED_ARRAYS = 16 };

uint32_t count_local_accesses(const Kernel *kernel) {
    uint32_t count = 0;
    VEC_EACH (instruction, &kernel->code)
        count += uses_local_memory(instruction);
    return count;
}

Frame *analyse_frame(Rewriter *rewriter) {
    if (!rewriter->frame && (count_with_opcode(rewriter, OP_LDL) || count_with_opcode(rewriter, OP_STL)) &&
        analyse(rewriter)) {
        rewriter->frame = NEW(rewriter->scratch, Frame, 1);
        frame_build(rewriter->analysis, rewriter->frame);
    }
    return rewriter->failed ? NULL : rewriter->frame;
}

void visit_arrays(Rewriter *rewriter,
                  bool (*consider)(Rewriter *rewriter, Frame *frame, const FrameArray *array)) {
    size_t kept = 0;
    for (unsigned visits = 0; visits < MAX_VISITED_ARRAYS; visits++) {
        Frame *frame = analyse_frame(rewriter);
        if (!frame || kept >= frame->arrays.count)
            return;
        kept += !consider(rewriter, frame, &frame->arrays.items[kept]);
    }
}

Finding *add_array_finding(Rewriter *rewriter, Pass pass, const FrameArray *array) {
    const char *fault = arena_printf(
        rewriter->arena, "a private array of %u bytes is indexed at run time, so it lives in local memory",
        4 * (array->end_word - array->first_word));
    return add_finding(
        rewriter, pass, array->index, fault,
        "keep it in shared memory, one column for each thread, or unroll until every index is constant");
}

FrameEdit frame_edit_begin(Rewriter *rewriter, Frame *frame) {
    FrameEdit change = {rewriter, frame, edit_begin(rewriter->scratch, rewriter->kernel),
                        .next_temporary = first_temporary(rewriter)};
    change.scratch = change.next_temporary;
    for (unsigned i = 0; i < SCRATCH_REGISTERS; i++)
        take_temporary(&change);
    return change;
}

unsigned take_temporary(FrameEdit *change) {
    const Arch *arch = change->rewriter->kernel->arch;
    change->failed |= change->next_temporary + arch->reserved_registers >= arch->max_registers;
    return change->failed ? 0 : change->next_temporary++;
}

Builder builder_for_access(const FrameEdit *change, const FrameAccess *access) {
    const Kernel *kernel = change->rewriter->kernel;
    return builder_begin(change->rewriter->scratch, kernel->arch, &kernel->code.items[access->index]);
}

void replace_access(FrameEdit *change, const FrameAccess *access, const Builder *builder) {
    change->failed |= !builder_replace(builder, &change->edit, access->index);
}

bool frame_edit_finish(FrameEdit *change, const Kernel *saved, uint32_t register_limit) {
    Rewriter *rewriter = change->rewriter;
    if (!change->failed && commit(rewriter, &change->edit) && settle_frame(rewriter, register_limit))
        return true;
    restore(rewriter, saved);
    return false;
}

unsigned data_register(const FrameEdit *change, const FrameAccess *access, unsigned part) {
    unsigned reg = change->rewriter->kernel->code.items[access->index].operands[access->memory.data].reg;
    return reg == RZ ? RZ : reg + part;
}

unsigned take_predicate(FrameEdit *change, const FrameAccess *access, unsigned *taken) {
    if (!change->busy_predicates)
        change->busy_predicates = find_busy_predicates(change->frame->analysis);
    unsigned free = ~(change->busy_predicates[access->index] | *taken) & (unsigned)low_mask(PT);
    change->failed |= !free;
    unsigned predicate = free ? 31 - (unsigned)__builtin_clz(free) : 0;
    *taken |= 1U << predicate;
    return predicate;
}
