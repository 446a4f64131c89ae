// Block order and dominators, by the iterative method of Cooper, Harvey and Kennedy.
#include "program/graph.h"

// A block on the path of the search, and how many of its edges are still to be taken.
typedef struct {
    int32_t block;
    uint32_t edges_left;
} Step;

static void order_blocks(Arena *arena, Cfg *cfg) {
    Block *blocks = cfg->blocks.items;
    size_t count = cfg->blocks.count, unfinished = count, depth = 0;
    int32_t *order = NEW_RAW(arena, int32_t, count);
    Step *path = NEW_RAW(arena, Step, count);
    blocks[0].reachable = true;
    path[depth++] = (Step){0, blocks[0].successors.count};
    while (depth) {
        Step *step = &path[depth - 1];
        if (!step->edges_left) {
            order[--unfinished] = path[--depth].block;
            continue;
        }
        // The last edge first, so that the order follows the code where it can.
        int32_t next = blocks[step->block].successors.items[--step->edges_left];
        if (!blocks[next].reachable) {
            blocks[next].reachable = true;
            path[depth++] = (Step){next, blocks[next].successors.count};
        }
    }
    cfg->order = (Indices){order + unfinished, count - unfinished, count - unfinished};
}

static void link_predecessors(Arena *arena, Cfg *cfg) {
    Block *blocks = cfg->blocks.items;
    for (int32_t number = 0; number < (int32_t)cfg->blocks.count; number++) {
        if (!blocks[number].reachable)
            blocks[number].successors.count = 0;
        VEC_EACH (successor, &blocks[number].successors)
            VEC_PUSH(arena, &blocks[*successor].predecessors, number);
    }
}

// Blocks are named by their rank here, which is their place in Cfg.order.
typedef struct {
    const Cfg *cfg;
    uint32_t *rank;      // by block
    uint32_t *dominator; // by rank
} Tree;

static uint32_t common_dominator(const Tree *tree, uint32_t a, uint32_t b) {
    while (a != b) {
        if (a > b)
            a = tree->dominator[a];
        else
            b = tree->dominator[b];
    }
    return a;
}

// What dominates all of its predecessors that have a rank below `known`.
static uint32_t meet_predecessors(const Tree *tree, uint32_t rank, uint32_t known) {
    const Indices *predecessors = &tree->cfg->blocks.items[tree->cfg->order.items[rank]].predecessors;
    uint32_t dominator = UINT32_MAX;
    // Latest first: many branches to one exit then cost a step each.
    for (size_t i = predecessors->count; i-- > 0;) {
        uint32_t other = tree->rank[predecessors->items[i]];
        if (other < known)
            dominator = dominator == UINT32_MAX ? other : common_dominator(tree, dominator, other);
    }
    return dominator;
}

static void settle_dominators(Tree *tree) {
    uint32_t count = (uint32_t)tree->cfg->order.count;
    for (uint32_t rank = 1; rank < count; rank++)
        tree->dominator[rank] = meet_predecessors(tree, rank, rank);
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t rank = 1; rank < count; rank++) {
            uint32_t dominator = meet_predecessors(tree, rank, count);
            changed |= dominator != tree->dominator[rank];
            tree->dominator[rank] = dominator;
        }
    }
}

static void number_tree(Arena *arena, Cfg *cfg, const uint32_t *dominator) {
    Block *blocks = cfg->blocks.items;
    uint32_t *descendants = NEW(arena, uint32_t, cfg->order.count);
    for (size_t rank = cfg->order.count - 1; rank > 0; rank--)
        descendants[dominator[rank]] += descendants[rank] + 1;
    // A parent's `tree_end` grows as its children are placed.
    blocks[0].tree_end = 1;
    for (size_t rank = 1; rank < cfg->order.count; rank++) {
        Block *block = &blocks[cfg->order.items[rank]];
        block->dominator = cfg->order.items[dominator[rank]];
        block->tree_first = blocks[block->dominator].tree_end;
        block->tree_end = block->tree_first + 1;
        blocks[block->dominator].tree_end += descendants[rank] + 1;
    }
}

void find_dominators(Arena *arena, Cfg *cfg) {
    order_blocks(arena, cfg);
    link_predecessors(arena, cfg);
    ArenaMark mark = arena_mark(arena);
    Tree tree = {cfg, NEW(arena, uint32_t, cfg->blocks.count), NEW(arena, uint32_t, cfg->order.count)};
    for (uint32_t rank = 0; rank < cfg->order.count; rank++)
        tree.rank[cfg->order.items[rank]] = rank;
    settle_dominators(&tree);
    number_tree(arena, cfg, tree.dominator);
    arena_rewind(arena, mark);
}
