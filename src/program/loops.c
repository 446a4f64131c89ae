// Loop nesting, by collapsing the sources of back edges into their headers, innermost first.
#include "program/graph.h"

enum { CALL_DEPTH_ROUNDS = 8 };

typedef struct {
    uint32_t last_edge;     // of those that lead to it; 0 for none
    uint32_t first, end;    // its subtree in the depth-first search; 0 until it is entered, and left
    int32_t collapsed_into; // itself while it is not inside a loop that was found
    int32_t outer_loop;
    bool is_header;
} Node;

typedef struct {
    int32_t from;
    uint32_t previous; // to the same block
} Edge;

// A block on the path of the search, and its edges that are still to be taken.
typedef struct {
    int32_t block;
    const int32_t *next, *end;
} Step;

typedef struct {
    const LocalBlock *local;
    Node *nodes;
    Edge *edges; // from 1
    Step *path;
    int32_t *preorder, *members;
    uint32_t edge_count, entered;
} Search;

static Step enter(Search *search, int32_t block) {
    Node *node = &search->nodes[block];
    search->preorder[search->entered++] = block;
    node->first = search->entered;
    node->collapsed_into = block;
    node->outer_loop = -1;
    const Indices *successors = &search->local[block].successors;
    return (Step){block, successors->items, successors->items + successors->count};
}

static void search_function(Search *search, int32_t entry) {
    Step *top = search->path, step = enter(search, entry);
    while (true) {
        while (step.next < step.end) {
            int32_t next = *step.next++;
            Node *node = &search->nodes[next];
            search->edges[++search->edge_count] = (Edge){step.block, node->last_edge};
            node->last_edge = search->edge_count;
            if (node->first) {
                node->is_header |= !node->end;
            } else {
                *top++ = step;
                step = enter(search, next);
            }
        }
        search->nodes[step.block].end = search->entered + 1;
        if (top == search->path)
            return;
        step = *--top;
    }
}

static int32_t representative(Node *nodes, int32_t block) {
    while (nodes[block].collapsed_into != block)
        block = nodes[block].collapsed_into = nodes[nodes[block].collapsed_into].collapsed_into;
    return block;
}

static void collapse_loop(Search *search, int32_t header) {
    Node *nodes = search->nodes;
    int32_t *pending = search->members;
    *pending++ = header;
    while (pending > search->members)
        for (uint32_t edge = nodes[*--pending].last_edge; edge; edge = search->edges[edge].previous) {
            int32_t member = representative(nodes, search->edges[edge].from);
            if (nodes[member].first > nodes[header].first && nodes[member].first < nodes[header].end) {
                nodes[member].collapsed_into = nodes[member].outer_loop = header;
                *pending++ = member;
            }
        }
}

// The number of rounds is fixed because recursion inside a loop has no deepest call.
static void add_call_depths(Arena *arena, Cfg *cfg, const LocalBlock *local) {
    uint32_t *around = NEW(arena, uint32_t, cfg->blocks.count);
    for (int round = 0, changed = 1; changed && round < CALL_DEPTH_ROUNDS; round++) {
        changed = 0;
        VEC_EACH (block, &cfg->order) {
            int32_t caller = local[*block].function, callee = local[*block].callee;
            uint32_t depth = cfg->blocks.items[*block].loop_depth + around[caller];
            if (callee >= 0 && callee != caller && depth > around[callee]) {
                around[callee] = depth;
                changed = 1;
            }
        }
    }
    VEC_EACH (block, &cfg->order)
        cfg->blocks.items[*block].loop_depth += around[local[*block].function];
}

static void nest_loops(Cfg *cfg, Search *search) {
    for (size_t i = search->entered; i-- > 0;)
        if (search->nodes[search->preorder[i]].is_header)
            collapse_loop(search, search->preorder[i]);
    for (size_t i = 0; i < search->entered; i++) {
        const Node *node = &search->nodes[search->preorder[i]];
        Block *block = &cfg->blocks.items[search->preorder[i]];
        block->loop = node->is_header ? search->preorder[i] : node->outer_loop;
        block->loop_depth = node->is_header;
        if (node->outer_loop >= 0)
            block->loop_depth += cfg->blocks.items[node->outer_loop].loop_depth;
    }
}

void find_loops(Arena *arena, Cfg *cfg, const LocalBlock *local) {
    size_t count = cfg->blocks.count, edges = 0;
    bool has_calls = false;
    for (size_t block = 0; block < count; block++) {
        edges += local[block].successors.count;
        has_calls |= local[block].callee >= 0;
    }
    ArenaMark mark = arena_mark(arena);
    Search search = {.local = local,
                     .nodes = NEW(arena, Node, count),
                     .edges = NEW_RAW(arena, Edge, edges + 1),
                     .path = NEW_RAW(arena, Step, count),
                     .preorder = NEW_RAW(arena, int32_t, count),
                     .members = NEW_RAW(arena, int32_t, count)};
    VEC_EACH (block, &cfg->order)
        if (!search.nodes[local[*block].function].first)
            search_function(&search, local[*block].function);
    nest_loops(cfg, &search);
    if (has_calls)
        add_call_depths(arena, cfg, local);
    arena_rewind(arena, mark);
}
