// Block order and dominators, by the iterative method of Cooper, Harvey and Kennedy.
#include "flow/graph.h"

static void order_blocks(Arena *arena, Cfg *cfg) {
    Block *blocks = cfg->blocks.items;
    size_t count = cfg->blocks.count, depth = 1, unfinished = count;
    int32_t *order = NEW_RAW(arena, int32_t, count), *stack = NEW(arena, int32_t, count);
    uint32_t *edges_taken = NEW(arena, uint32_t, count);
    blocks[0].reachable = true;
    while (depth) {
        int32_t current = stack[depth - 1];
        const Indices *successors = &blocks[current].successors;
        if (edges_taken[current] == successors->count) {
            order[--unfinished] = stack[--depth];
            continue;
        }
        // The last edge first, so that the order follows the code where it can.
        int32_t next = successors->items[successors->count - ++edges_taken[current]];
        if (!blocks[next].reachable) {
            blocks[next].reachable = true;
            stack[depth++] = next;
        }
    }
    cfg->order = (Indices){order + unfinished, count - unfinished, count - unfinished};
}

static void link_predecessors(Arena *arena, Cfg *cfg) {
    VEC_EACH (block, &cfg->blocks) {
        if (!block->reachable)
            block->successors.count = 0;
        VEC_EACH (successor, &block->successors)
            VEC_PUSH(arena, &cfg->blocks.items[*successor].predecessors,
                     (int32_t)(block - cfg->blocks.items));
    }
}

static int32_t common_dominator(const Block *blocks, const uint32_t *rank, int32_t a, int32_t b) {
    while (a != b)
        if (rank[a] > rank[b])
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    return a;
}

static bool improve_dominator(Block *blocks, const uint32_t *rank, Block *block) {
    int32_t dominator = -1;
    // Latest first: many branches to one exit then cost a step each.
    for (size_t i = block->predecessors.count; i-- > 0;) {
        int32_t other = block->predecessors.items[i];
        if (other == 0 || blocks[other].dominator >= 0)
            dominator = dominator < 0 ? other : common_dominator(blocks, rank, dominator, other);
    }
    bool changed = dominator != block->dominator;
    block->dominator = dominator;
    return changed;
}

static void number_tree(Arena *arena, Cfg *cfg) {
    Block *blocks = cfg->blocks.items;
    uint32_t *descendants = NEW(arena, uint32_t, cfg->blocks.count);
    for (size_t i = cfg->order.count - 1; i > 0; i--)
        descendants[blocks[cfg->order.items[i]].dominator] += descendants[cfg->order.items[i]] + 1;
    // A parent's `tree_end` grows as its children are placed.
    VEC_EACH (index, &cfg->order) {
        Block *block = &blocks[*index];
        if (block->dominator >= 0) {
            block->tree_first = blocks[block->dominator].tree_end;
            blocks[block->dominator].tree_end += descendants[*index] + 1;
        }
        block->tree_end = block->tree_first + 1;
    }
}

void find_dominators(Arena *arena, Cfg *cfg) {
    order_blocks(arena, cfg);
    link_predecessors(arena, cfg);
    uint32_t *rank = NEW(arena, uint32_t, cfg->blocks.count);
    for (uint32_t i = 0; i < cfg->order.count; i++)
        rank[cfg->order.items[i]] = i;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 1; i < cfg->order.count; i++)
            changed |= improve_dominator(cfg->blocks.items, rank, &cfg->blocks.items[cfg->order.items[i]]);
    }
    number_tree(arena, cfg);
}

bool cfg_dominates(const Cfg *cfg, int32_t dominator, int32_t block) {
    const Block *above = &cfg->blocks.items[dominator], *below = &cfg->blocks.items[block];
    return below->reachable && above->tree_first <= below->tree_first && below->tree_first < above->tree_end;
}
