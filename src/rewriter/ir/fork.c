#include "rewriter/ir/fork.h"

#include "rewriter/ir/graph.h"

// Moves the instructions from `first` on, and the edges that leave the block, to a new one after it. They
// keep the compiler's places.
static BasicBlock *split_block(Function *function, BasicBlock *block, Inst *first) {
    BasicBlock *rest = new_block(function), **blocks = function->blocks.items;
    for (; rest->id > block->id + 1; rest->id--) {
        blocks[rest->id] = blocks[rest->id - 1];
        blocks[rest->id]->id = rest->id;
    }
    blocks[rest->id] = rest;
    rest->reachable = rest->is_changed = block->is_changed = true;
    rest->loop = block->loop;
    rest->loop_depth = block->loop_depth;

    while (first) {
        Inst *next = first->next;
        const Instruction *origin = first->origin;
        move_inst(rest, NULL, first);
        first->origin = origin;
        first = next;
    }
    const Inst *placed = block->last;
    while (placed && !placed->origin)
        placed = placed->previous;
    rest->source_end = block->source_end;
    block->source_end = placed ? (int32_t)(placed->origin - function->source->code.items) + 1
                               : MIN(block->source_first, block->source_end);
    // A jump table finds its targets by their first instruction, and must find the first block.
    rest->source_first = MIN(MAX(block->source_end, block->source_first + 1), rest->source_end);

    rest->successors = block->successors;
    block->successors = (BasicBlocks){0};
    EACH_BLOCK_OF (successor, rest->successors)
        successor->predecessors.items[predecessor_number(successor, block)] = rest;
    return rest;
}

static void append_branch(Function *function, BasicBlock *block, BasicBlock *target, Arg *guard) {
    Builder builder = {function, block, .next = NULL};
    Inst model = {
        .op = IR_BRANCH, .effects = EFFECT_CONTROL | EFFECT_ORDERS, .guard = guard, .target = target};
    build_inst(&builder, model, FILE_GENERAL);
    add_edge(function, block, target);
}

Fork fork_block(Function *function, Inst *first, Inst *last, Value *condition) {
    BasicBlock *head = first->block;
    Fork fork;
    fork.join = split_block(function, head, last->next);
    fork.original = split_block(function, head, first);
    fork.version = split_block(function, head, NULL);
    add_edge(function, head, fork.version);
    append_branch(function, head, fork.original, (Arg[]){negation(whole(condition))});
    append_branch(function, fork.version, fork.join, NULL);
    add_edge(function, fork.original, fork.join);
    return fork;
}

void join_values(Function *function, const Fork *fork, Value *original, Value *version) {
    VEC(Arg *) later = {0};
    EACH_USE (use, original)
        if (use->user->block != fork->original)
            VEC_PUSH(function->arena, &later, use);
    if (!later.count)
        return;
    Value *joined = new_value(function, original->file);
    VEC_EACH (use, &later)
        set_arg(*use, joined);
    joined->hint = original->hint;
    Inst phi = {.op = IR_PHI,
                .args = (Arg[]){whole(version), whole(original)},
                .arg_count = 2,
                .input_count = 2,
                .results = &joined,
                .result_count = 1,
                .output_count = 1,
                .result_width = 32};
    insert_inst(fork->join, fork->join->first, new_inst(function, &phi));
}
