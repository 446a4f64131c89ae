// Block order and dominators, by the iterative method of Cooper, Harvey and Kennedy.
#include "flow/graph.h"

// A block on the path of the search, and how many of its edges are still to be taken.
typedef struct {
    int32_t block;
    uint32_t edges_left;
} Step;

// Also counts each block's predecessors, as their list's capacity. Returns the count of edges.
static size_t order_blocks(Arena *arena, Cfg *cfg) {
    Block *blocks = cfg->blocks.items;
    size_t count = cfg->blocks.count, unfinished = count, edges = 0;
    int32_t *order = NEW_RAW(arena, int32_t, count);
    Step *path = NEW_RAW(arena, Step, count), *top = path, step = {0, blocks[0].successors.count};
    blocks[0].reachable = true;
    while (true) {
        while (step.edges_left) {
            // The last edge first, so that the order follows the code where it can.
            int32_t next = blocks[step.block].successors.items[--step.edges_left];
            blocks[next].predecessors.capacity++;
            edges++;
            if (!blocks[next].reachable) {
                blocks[next].reachable = true;
                *top++ = step;
                step = (Step){next, blocks[next].successors.count};
            }
        }
        order[--unfinished] = step.block;
        if (top == path)
            break;
        step = *--top;
    }
    cfg->order = (Indices){order + unfinished, count - unfinished, count - unfinished};
    return edges;
}

static void link_predecessors(Arena *arena, Cfg *cfg, size_t edges) {
    Block *blocks = cfg->blocks.items;
    int32_t count = (int32_t)cfg->blocks.count, *room = NEW_RAW(arena, int32_t, edges);
    for (int32_t number = 0; number < count; number++) {
        blocks[number].predecessors.items = room;
        room += blocks[number].predecessors.capacity;
        blocks[number].successors.count *= blocks[number].reachable;
    }
    for (int32_t number = 0; number < count; number++)
        VEC_EACH (successor, &blocks[number].successors) {
            Indices *predecessors = &blocks[*successor].predecessors;
            predecessors->items[predecessors->count++] = number;
        }
}

// Blocks are named by their rank here, which is their place in Cfg.order.
typedef struct {
    const Cfg *cfg;
    uint32_t *rank;      // by block
    uint32_t *dominator; // by rank
} Tree;

static const Indices *predecessors_of(const Tree *tree, uint32_t rank) {
    return &tree->cfg->blocks.items[tree->cfg->order.items[rank]].predecessors;
}

static uint32_t common_dominator(const Tree *tree, uint32_t a, uint32_t b) {
    while (a != b) {
        uint32_t later = MAX(a, b);
        a = MIN(a, b);
        b = tree->dominator[later];
    }
    return a;
}

// What dominates all of its predecessors that have a rank below `known`. `skipped` is set if there are
// others.
static uint32_t meet_predecessors(const Tree *tree, uint32_t rank, uint32_t known, bool *skipped) {
    const Indices *predecessors = predecessors_of(tree, rank);
    uint32_t dominator = UINT32_MAX;
    // Latest first: many branches to one exit then cost a step each.
    for (size_t i = predecessors->count; i-- > 0;) {
        uint32_t other = tree->rank[predecessors->items[i]];
        if (other >= known)
            *skipped = true;
        else
            dominator = dominator == UINT32_MAX ? other : common_dominator(tree, dominator, other);
    }
    return dominator;
}

static bool improve_dominators(Tree *tree, const uint32_t *ranks, size_t count) {
    bool changed = false, skipped;
    for (size_t i = 0; i < count; i++) {
        uint32_t dominator = meet_predecessors(tree, ranks[i], UINT32_MAX, &skipped);
        changed |= dominator != tree->dominator[ranks[i]];
        tree->dominator[ranks[i]] = dominator;
    }
    return changed;
}

// Only a join has a choice, and after one round only one that an edge leads back to can be wrong.
static void settle_dominators(Arena *arena, Tree *tree) {
    size_t count = tree->cfg->order.count, join_count = 0, header_count = 0;
    uint32_t *joins = NEW_RAW(arena, uint32_t, count), *headers = NEW_RAW(arena, uint32_t, count);
    for (uint32_t rank = 1; rank < count; rank++) {
        const Indices *predecessors = predecessors_of(tree, rank);
        tree->dominator[rank] = tree->rank[predecessors->items[0]];
        joins[join_count] = rank;
        join_count += predecessors->count > 1;
    }
    for (size_t i = 0; i < join_count; i++) {
        bool skipped = false;
        tree->dominator[joins[i]] = meet_predecessors(tree, joins[i], joins[i], &skipped);
        headers[header_count] = joins[i];
        header_count += skipped;
    }
    while (improve_dominators(tree, headers, header_count))
        improve_dominators(tree, joins, join_count);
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

uint32_t *rank_blocks(Arena *arena, const Cfg *cfg) {
    uint32_t *rank = NEW_RAW(arena, uint32_t, cfg->blocks.count);
    for (size_t block = 0; block < cfg->blocks.count; block++)
        rank[block] = (uint32_t)cfg->order.count;
    for (size_t place = 0; place < cfg->order.count; place++)
        rank[cfg->order.items[place]] = (uint32_t)place;
    return rank;
}

void find_dominators(Arena *arena, Cfg *cfg) {
    link_predecessors(arena, cfg, order_blocks(arena, cfg));
    ArenaMark mark = arena_mark(arena);
    Tree tree = {cfg, rank_blocks(arena, cfg), NEW_RAW(arena, uint32_t, cfg->order.count)};
    settle_dominators(arena, &tree);
    number_tree(arena, cfg, tree.dominator);
    arena_rewind(arena, mark);
}

bool cfg_dominates(const Cfg *cfg, int32_t dominator, int32_t block) {
    const Block *above = &cfg->blocks.items[dominator], *below = &cfg->blocks.items[block];
    return below->reachable && above->tree_first <= below->tree_first && below->tree_first < above->tree_end;
}
