// Loop nesting, by collapsing the sources of back edges into their headers, innermost first.
#include "flow/graph.h"

enum { CALL_DEPTH_ROUNDS = 8 };

typedef struct {
    Indices predecessors;
    uint32_t first, end; // its subtree in the depth-first search; 0 until it is visited
    uint32_t edges_taken;
    int32_t collapsed_into; // itself while it is not inside a loop that was found
    int32_t outer_loop;
    bool is_header;
} Node;

typedef struct {
    Arena *arena;
    const LocalBlock *local;
    Node *nodes;
    Indices preorder, stack;
} Search;

static void enter(Search *search, int32_t block) {
    Node *node = &search->nodes[block];
    VEC_PUSH(search->arena, &search->preorder, block);
    VEC_PUSH(search->arena, &search->stack, block);
    node->first = (uint32_t)search->preorder.count;
    node->collapsed_into = block;
    node->outer_loop = -1;
}

static void search_function(Search *search, int32_t entry) {
    enter(search, entry);
    while (search->stack.count) {
        int32_t block = search->stack.items[search->stack.count - 1];
        Node *node = &search->nodes[block];
        const Indices *successors = &search->local[block].successors;
        if (node->edges_taken == successors->count) {
            node->end = (uint32_t)search->preorder.count + 1;
            search->stack.count--;
            continue;
        }
        int32_t next = successors->items[node->edges_taken++];
        VEC_PUSH(search->arena, &search->nodes[next].predecessors, block);
        if (!search->nodes[next].first)
            enter(search, next);
    }
}

static int32_t representative(Node *nodes, int32_t block) {
    while (nodes[block].collapsed_into != block)
        block = nodes[block].collapsed_into = nodes[nodes[block].collapsed_into].collapsed_into;
    return block;
}

static void collapse_loop(Search *search, int32_t header) {
    Node *nodes = search->nodes;
    VEC_PUSH(search->arena, &search->stack, header);
    while (search->stack.count) {
        const Node *node = &nodes[search->stack.items[--search->stack.count]];
        VEC_EACH (predecessor, &node->predecessors) {
            int32_t member = representative(nodes, *predecessor);
            if (nodes[member].first < nodes[header].first || nodes[member].first >= nodes[header].end)
                continue;
            nodes[header].is_header = true;
            if (member != header) {
                nodes[member].collapsed_into = nodes[member].outer_loop = header;
                VEC_PUSH(search->arena, &search->stack, member);
            }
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

void find_loops(Arena *arena, Cfg *cfg, const LocalBlock *local) {
    Search search = {.arena = arena, .local = local, .nodes = NEW(arena, Node, cfg->blocks.count)};
    VEC_EACH (block, &cfg->order)
        if (!search.nodes[local[*block].function].first)
            search_function(&search, local[*block].function);
    for (size_t i = search.preorder.count; i-- > 0;)
        collapse_loop(&search, search.preorder.items[i]);
    VEC_EACH (index, &search.preorder) {
        const Node *node = &search.nodes[*index];
        Block *block = &cfg->blocks.items[*index];
        block->loop = node->is_header ? *index : node->outer_loop;
        block->loop_depth = node->is_header;
        if (node->outer_loop >= 0)
            block->loop_depth += cfg->blocks.items[node->outer_loop].loop_depth;
    }
    add_call_depths(arena, cfg, local);
}

double instructions_run(const Cfg *cfg) {
    double count = 0;
    VEC_EACH (block, &cfg->blocks)
        count += loop_frequency(block) * (block->end - block->first);
    return count;
}
