// Loops that copy constant memory to the stack become plain wide stores, whose contents the frame's passes
// can see.
#include "rewriter/analysis/copy_loops.h"
#include "rewriter/ir/graph.h"
#include "rewriter/passes/stack/edit.h"
#include "rewriter/passes/stack/stack.h"

// For all of a function's loops together, as the stores stay if the copy does.
enum { MAX_NEW_STORES = 1024 };

// The widest store at that byte of the frame whose source is consecutive, and aligned for its loads.
static unsigned width_at(const CopyLoop *loop, uint32_t first) {
    const Content *contents = loop->contents + first;
    uint32_t to_top = 4 * loop->frame->words - first;
    unsigned width = MAX(loop->widest_store, 8U), run = 1;
    while (run < MIN(width, to_top) && contents[run] == contents[0] + run)
        run++;
    while (width > run || to_top % width || offset_of_content(contents[0]) % MIN(width, 4U))
        width /= 2;
    return width;
}

static uint32_t count_new_stores(const CopyLoop *loop) {
    uint32_t count = 0;
    for (uint32_t byte = 0; byte < 4 * loop->frame->words;
         byte += loop->contents[byte] ? width_at(loop, byte) : 1)
        count += loop->contents[byte] != 0;
    return count;
}

static unsigned build_copy_at(Builder *builder, const CopyLoop *loop, uint32_t first) {
    unsigned width = width_at(loop, first);
    uint32_t bank = bank_of_content(loop->contents[first]), offset = offset_of_content(loop->contents[first]);
    Value *words[MAX_ACCESS_WORDS];
    for (unsigned part = 0; part < width / 4; part++)
        words[part] = build_copy(builder, bank_word(builder->function, bank, offset + 4 * part));
    if (width < 4)
        words[0] = build_view(builder, field(bank_word(builder->function, bank, offset / 4 * 4),
                                             offset % 4 * 8, 8 * width, false));
    int32_t from_base = (int32_t)(first - 4 * loop->frame->words - loop->held[loop->base->id].word);
    build_store(builder, (Memory){SPACE_LOCAL, width, .is_weak = true, .offset = from_base}, loop->base,
                words);
    return width;
}

static void replace_outputs(Builder *builder, const CopyLoop *loop, const Inst *inst) {
    EACH_RESULT (result, inst) {
        if (!is_used_after_loop(result))
            continue;
        Held held = loop->held[result->id];
        uint32_t from_base = held.word - loop->held[loop->base->id].word;
        replace_uses(result, held.kind == HOLDS_NUMBER
                                 ? build_copy(builder, number(builder, held.word).value)
                                 : build_add(builder, whole(loop->base), number(builder, from_base)));
    }
}

static void expand_loop(const CopyLoop *loop) {
    BasicBlock *block = loop->block;
    Inst *branch = block->last;
    Builder builder = {loop->frame->function, block, .next = NULL};
    for (uint32_t byte = 0; byte < 4 * loop->frame->words;)
        byte += loop->contents[byte] ? build_copy_at(&builder, loop, byte) : 1;
    for (const Inst *inst = block->first; inst != branch; inst = inst->next)
        replace_outputs(&builder, loop, inst);
    while (branch->block)
        remove_inst(block->first);
    remove_edge(block, block);
    block->loop = NULL;
    block->loop_depth = 0;
}

static bool expand_copy_loops(Frame *frame, const Target *target, Remarks *remarks) {
    (void)target;
    if (!frame->arrays.count)
        return false;
    CopyLoop loop = copy_loops_begin(frame);
    uint32_t room = MAX_NEW_STORES;
    double total = 0;
    EACH_BLOCK (block, frame->function) {
        uint32_t stores = run_copy_loop(&loop, block) ? count_new_stores(&loop) : UINT32_MAX;
        if (stores > MIN(room, loop.stores))
            continue;
        room -= stores;
        total = total > 0 ? total : base_cost(frame->function);
        Finding *finding = add_remark(remarks, PASS_TABLES, block->last,
                                      "every thread copies a parameter or constants to its stack in a loop",
                                      "pass the struct by reference, or make it __grid_constant__");
        finding->fixed = true;
        finding->outcome = arena_printf(remarks->arena, "replaced %u stores by %u", loop.stores, stores);
        finding->gain = (loop.stores - stores) * COST_LOCAL_STORE / (total + loop.stores * COST_LOCAL_STORE);
        expand_loop(&loop);
    }
    if (room < MAX_NEW_STORES)
        update_graph(frame->function);
    return room < MAX_NEW_STORES;
}

static bool may_have_copy_loop(const Function *function) {
    EACH_BLOCK (block, function)
        if (has_shape_of_copy(block))
            return true;
    return false;
}

bool pass_copy_loops(Function *function, const Target *target, Remarks *remarks) {
    return may_have_copy_loop(function) && run_frame_pass(function, target, remarks, expand_copy_loops);
}
