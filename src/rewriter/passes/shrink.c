// Clearing up after a pass has moved data off the stack: dead stores, then the frame itself.
#include "encoder/encode.h"
#include "rewriter/passes/passes.h"
#include "rewriter/passes/stack.h"

// Space is given back in units that keep every access aligned.
enum { UNIT_WORDS = 4, UNIT_BYTES = 4 * UNIT_WORDS };

static bool remove_dead_stores(Rewriter *rewriter) {
    Frame *frame = analyse_frame(rewriter);
    if (!frame)
        return false;
    Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
    VEC_EACH (access, &frame->accesses)
        if (access->is_dead)
            edit_delete(&edit, access->index);
    return commit(rewriter, &edit);
}

// The usual prologue: R1 is loaded, perhaps lowered once, and never written again. `lowering` may be 0.
static bool find_prologue(const Analysis *analysis, ValueId *loading, ValueId *lowering) {
    const Values *values = &analysis->values;
    int slot = values->slot_of[STACK_POINTER];
    uint32_t count = slot < 0 ? 0 : values->first_write[slot + 1] - values->first_write[slot];
    if (count != 1 && count != 2)
        return false;
    *loading = values->writes[values->first_write[slot]];
    *lowering = count == 2 ? values->writes[values->first_write[slot] + 1] : 0;
    const Operation *load = operation_of(analysis, *loading), *lower = operation_of(analysis, *lowering);
    return load && load->kind == OPERATION_SUM && load->input_count == 1 &&
           load->inputs[0].value == bank_word(0, analysis->kernel->arch->stack_constant) &&
           (!*lowering || (lower && lower->kind == OPERATION_SUM &&
                           operand_value(values, value_of(analysis, *lowering)->site,
                                         lower->inputs[0].operand, 0) == *loading));
}

static unsigned readers_of_value(const Analysis *analysis, ValueId id) {
    unsigned readers = analysis->flows_on[id];
    VEC_EACH (read, &analysis->values.reads)
        readers += read->value == id;
    return readers;
}

static void remove_frame(Rewriter *rewriter) {
    Analysis *analysis = analyse(rewriter);
    ValueId loading, lowering;
    if (!analysis || !find_prologue(analysis, &loading, &lowering))
        return;
    rewriter->kernel->resources.frame_bytes = rewriter->kernel->resources.stack_bytes = 0;
    Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
    if (lowering)
        edit_delete(&edit, value_of(analysis, lowering)->site);
    commit(rewriter, &edit);
}

// Closes up the units that nothing uses. Addresses all derive from the lowered pointer, so they move with it,
// and each access makes up for the units removed below it.
static void compact_frame(Rewriter *rewriter, const Frame *frame) {
    Kernel *kernel = rewriter->kernel;
    ValueId loading, lowering;
    if (!find_prologue(frame->analysis, &loading, &lowering) || !lowering ||
        readers_of_value(frame->analysis, loading) != 1 ||
        kernel->resources.stack_bytes != 4 * frame->words ||
        kernel->resources.frame_bytes != 4 * frame->words)
        return;
    uint32_t *removed_below = NEW(rewriter->scratch, uint32_t, frame->words / UNIT_WORDS + 1), removed = 0;
    for (uint32_t unit = 0; unit < frame->words / UNIT_WORDS; unit++) {
        removed += memchr(frame->is_used + unit * UNIT_WORDS, true, UNIT_WORDS) ? 0 : UNIT_BYTES;
        removed_below[unit + 1] = removed;
    }
    if (!removed)
        return;
    Kernel saved = snapshot(rewriter);
    Edit edit = edit_begin(rewriter->scratch, kernel);
    Builder builder = builder_begin(rewriter->scratch, kernel->arch, NULL);
    build_add(&builder, STACK_POINTER, STACK_POINTER, from_immediate(removed - 4 * frame->words));
    bool encodes = builder_replace(&builder, &edit, value_of(frame->analysis, lowering)->site);
    VEC_EACH (access, &frame->accesses) {
        Instruction moved = kernel->code.items[access->index];
        Parts parts;
        own_parts(&moved, &parts)->operands[access->memory.address].value -=
            removed_below[access->first / UNIT_BYTES];
        encodes &= reselect_form(kernel->arch, &parts, &moved);
        if (removed_below[access->first / UNIT_BYTES])
            edit_replace(&edit, access->index, &moved);
    }
    kernel->resources.frame_bytes = kernel->resources.stack_bytes -= removed;
    commit(rewriter, &edit);
    if (!encodes)
        restore(rewriter, &saved);
}

// A kernel with no frame and no callee has no use for the stack pointer, when its register is badly needed.
static bool release_stack_pointer(Rewriter *rewriter) {
    Analysis *analysis = analyse(rewriter);
    ValueId loading, lowering;
    if (!analysis || rewriter->kernel->resources.stack_bytes ||
        !find_prologue(analysis, &loading, &lowering) || readers_of_value(analysis, loading))
        return false;
    Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
    edit_delete(&edit, value_of(analysis, loading)->site);
    return commit(rewriter, &edit);
}

bool settle_frame(Rewriter *rewriter, uint32_t register_limit) {
    do
        simplify(rewriter);
    while (remove_dead_stores(rewriter));
    Frame *frame = analyse_frame(rewriter);
    if (!frame)
        remove_frame(rewriter);
    else if (!frame->obstacle)
        compact_frame(rewriter, frame);
    return settle(rewriter, register_limit) ||
           (!frame && release_stack_pointer(rewriter) && settle(rewriter, register_limit));
}
