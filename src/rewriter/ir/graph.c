#include "rewriter/ir/graph.h"

#include "program/graph.h"
#include "rewriter/ir/edit.h"

void add_edge(Function *function, BasicBlock *from, BasicBlock *to) {
    VEC_PUSH(function->arena, &from->successors, to);
    VEC_PUSH(function->arena, &to->predecessors, from);
}

static size_t position_in(const BasicBlocks *list, const BasicBlock *block) {
    size_t position = 0;
    while (list->items[position] != block)
        position++;
    return position;
}

size_t predecessor_number(const BasicBlock *block, const BasicBlock *predecessor) {
    return position_in(&block->predecessors, predecessor);
}

static void remove_at(BasicBlocks *list, size_t position) {
    list->items[position] = list->items[--list->count];
}

void remove_edge(BasicBlock *from, BasicBlock *to) {
    size_t position = predecessor_number(to, from);
    remove_at(&from->successors, position_in(&from->successors, to));
    remove_at(&to->predecessors, position);
    EACH_PHI (phi, to)
        remove_phi_input(phi, position);
}

static void drop_block(BasicBlock *block) {
    while (block->successors.count)
        remove_edge(block, block->successors.items[0]);
    EACH_INST (inst, block)
        remove_inst(inst);
}

// The dominators are found on a Cfg with the same edges.
void update_graph(Function *function) {
    Arena *scratch = arena_child(function->arena);
    size_t count = function->blocks.count;
    Cfg cfg = {.blocks = {NEW(scratch, Block, count), count, count}};
    EACH_BLOCK_OF (block, function->blocks) {
        cfg.blocks.items[block->id].dominator = -1;
        EACH_BLOCK_OF (successor, block->successors)
            VEC_PUSH(scratch, &cfg.blocks.items[block->id].successors, (int32_t)successor->id);
    }
    find_dominators(scratch, &cfg);
    size_t reachable = cfg.order.count;
    function->order = (BasicBlocks){NEW_RAW(function->arena, BasicBlock *, reachable), reachable, reachable};
    function->tree_order =
        (BasicBlocks){NEW_RAW(function->arena, BasicBlock *, reachable), reachable, reachable};
    for (uint32_t rank = 0; rank < reachable; rank++) {
        const Block *found = &cfg.blocks.items[cfg.order.items[rank]];
        BasicBlock *block = function->order.items[rank] = function->blocks.items[cfg.order.items[rank]];
        block->rank = rank;
        block->dominator = found->dominator < 0 ? NULL : function->blocks.items[found->dominator];
        block->tree_first = found->tree_first;
        block->tree_end = found->tree_end;
        function->tree_order.items[found->tree_first] = block;
    }
    EACH_BLOCK_OF (block, function->blocks) {
        if (block->reachable && !cfg.blocks.items[block->id].reachable)
            drop_block(block);
        block->reachable = cfg.blocks.items[block->id].reachable;
    }
    arena_free(scratch);
}
