// Finds the edges by walking the code as a thread would, with its convergence stack.
#include "flow/cfg.h"

#include "flow/graph.h"
#include "flow/transfer.h"

// Compiled code reaches a block with one stack, or a few. A loop that leaks entries would have no end.
enum { MAX_STACKS_PER_BLOCK = 32, MAX_STACK_DEPTH = 1024, MAX_RETURN_EDGES = 1 << 22 };
enum { USUAL_EDGES = 2 };

// Stacks share their tails. The bottom entry of each stands for the function that is running.
typedef struct StackEntry {
    const struct StackEntry *below;
    Transfer taken_by;
    int32_t block; // where that transfer goes; at the bottom, the function's entry
    uint32_t depth;
} StackEntry;

typedef struct Visit {
    struct Visit *earlier, *next_pending;
    int32_t block;
    const StackEntry *stack;
} Visit;

typedef struct {
    Visit *visits;
    bool prepares; // it has an SSY, PBK or PCNT
    bool is_return;
    bool expects_return; // some instruction loads the address after its call
    int32_t table;       // of its BRX, counting from 1
    Indices returns;     // for a function's entry, the blocks that return from it
} BlockState;

typedef struct {
    Arena *arena;
    const Kernel *kernel;
    Cfg *cfg;
    LocalBlock *local;
    BlockState *states;
    Visit *pending;
    bool jumps_back; // some local edge does, as one must in a loop
    Error *error;
} Walk;

// The instructions that have a label or may transfer control.
static Indices find_landmarks(Arena *arena, const Kernel *kernel) {
    const Instruction *code = kernel->code.items;
    size_t count = kernel->code.count, found = 0;
    int32_t *items = NEW_RAW(arena, int32_t, count);
    for (size_t index = 0; index < count; index++) {
        items[found] = (int32_t)index;
        found += may_transfer(&code[index]) | (code[index].target != NO_TARGET);
    }
    return (Indices){items, found, count};
}

static void split_blocks(Arena *arena, const Kernel *kernel, const Indices *landmarks, Cfg *cfg) {
    int32_t count = (int32_t)kernel->code.count;
    int32_t *starts = cfg->block_of = NEW(arena, int32_t, count + 1);
    VEC_EACH (index, landmarks) {
        const Instruction *instruction = &kernel->code.items[*index];
        starts[*index + 1] |= ends_block(instruction) && may_transfer(instruction);
        starts[MAX(instruction->target, 0)] = 1;
    }
    VEC_EACH (table, &kernel->jump_tables)
        VEC_EACH (target, &table->targets)
            starts[*target] = 1;
    starts[0] = 0;
    size_t block_count = cfg->blocks.count = cfg->blocks.capacity = number_blocks(starts, count);
    Block *blocks = cfg->blocks.items = NEW(arena, Block, block_count);
    for (int32_t index = 0; index < count; index++)
        blocks[cfg->block_of[index]].end = index + 1;
    for (size_t number = 0; number < block_count; number++) {
        blocks[number].first = number ? blocks[number - 1].end : 0;
        blocks[number].dominator = blocks[number].loop = -1;
    }
}

static bool refuse(Walk *walk, const Instruction *instruction, const char *what) {
    return refuse_instruction(instruction, what, walk->error);
}

static bool same_stack(const StackEntry *a, const StackEntry *b) {
    for (; a != b; a = a->below, b = b->below)
        if (!a || !b || a->taken_by != b->taken_by || a->block != b->block)
            return false;
    return true;
}

static const StackEntry *push(Walk *walk, const StackEntry *below, Transfer taken_by, int32_t block) {
    return arena_copy(walk->arena, &(StackEntry){below, taken_by, block, below ? below->depth + 1 : 0},
                      sizeof(StackEntry));
}

static const StackEntry *find_entry(const StackEntry *stack, Transfer taken_by) {
    while (stack && stack->taken_by != taken_by)
        stack = stack->below;
    return stack;
}

static inline bool schedule(Walk *walk, int32_t block, const StackEntry *stack, int32_t function) {
    BlockState *state = &walk->states[block];
    unsigned stack_count = 0;
    for (const Visit *visit = state->visits; visit; visit = visit->earlier, stack_count++)
        if (same_stack(visit->stack, stack))
            return true;
    if (stack_count == MAX_STACKS_PER_BLOCK)
        return refuse(walk, &walk->kernel->code.items[walk->cfg->blocks.items[block].first],
                      "is reached with too many convergence stacks");
    if (!stack_count)
        walk->local[block].function = function;
    Visit *visit = NEW_RAW(walk->arena, Visit, 1);
    *visit = (Visit){state->visits, walk->pending, block, stack};
    walk->pending = state->visits = visit;
    return true;
}

static inline bool follow(Walk *walk, int32_t from, int32_t to, const StackEntry *stack) {
    if (to < 0)
        return true;
    VEC_PUSH(walk->arena, &walk->local[from].successors, to);
    walk->jumps_back |= to <= from;
    return schedule(walk, to, stack, walk->local[from].function);
}

static bool follow_table(Walk *walk, int32_t from, const Instruction *last, const StackEntry *stack) {
    if (!walk->states[from].table)
        return refuse(walk, last, "has no jump table");
    VEC_EACH (target, &walk->kernel->jump_tables.items[walk->states[from].table - 1].targets)
        if (!follow(walk, from, walk->cfg->block_of[*target], stack))
            return false;
    return true;
}

static bool follow_call(Walk *walk, int32_t from, const Instruction *last, const StackEntry *stack) {
    int32_t callee = walk->cfg->block_of[last->target];
    if (last->opcode == OP_CALL && !walk->states[from].expects_return)
        return follow(walk, from, callee, stack);
    if (callee < 0)
        return refuse(walk, last, "calls the end of the code");
    walk->local[from].callee = callee;
    return schedule(walk, callee, push(walk, NULL, TRANSFER_RETURN, callee), callee) &&
           follow(walk, from, walk->cfg->block_of[walk->cfg->blocks.items[from].end], stack);
}

static bool note_return(Walk *walk, int32_t from, const Instruction *last, const StackEntry *stack) {
    int32_t function = find_entry(stack, TRANSFER_RETURN)->block;
    if (function == 0 && walk->kernel->function->is_kernel)
        return refuse(walk, last, "is reached without a call");
    VEC_PUSH(walk->arena, &walk->states[function].returns, from);
    walk->states[from].is_return = true;
    return true;
}

static bool follow_stack(Walk *walk, int32_t from, const Instruction *last, const StackEntry *stack) {
    Transfer transfer = transfer_of(last);
    const StackEntry *entry = find_entry(stack, transfer);
    if (!entry || (transfer == TRANSFER_SYNC && entry != stack))
        return refuse(walk, last, "has no matching SSY, PBK or PCNT");
    return follow(walk, from, entry->block, entry->below);
}

static bool push_prepared(Walk *walk, const Block *block, const StackEntry **stack) {
    for (int32_t index = block->first; index < block->end; index++) {
        const Instruction *instruction = &walk->kernel->code.items[index];
        Transfer prepared = transfer_prepared_by(instruction);
        if (!prepared)
            continue;
        if (is_guarded(instruction) || instruction->target == NO_TARGET)
            return refuse(walk, instruction, "is conditional or has no fixed target");
        if ((*stack)->depth == MAX_STACK_DEPTH)
            return refuse(walk, instruction, "is nested too deeply");
        *stack = push(walk, *stack, prepared, walk->cfg->block_of[instruction->target]);
    }
    return true;
}

static bool visit_block(Walk *walk, int32_t from, const StackEntry *stack) {
    const Block *block = &walk->cfg->blocks.items[from];
    const Instruction *last = &walk->kernel->code.items[block->end - 1];
    if (walk->states[from].prepares && !push_prepared(walk, block, &stack))
        return false;
    Transfer transfer = transfer_of(last);
    bool falls_through =
        transfer == TRANSFER_NONE || transfer == TRANSFER_EXTERNAL_CALL || is_conditional(last);
    if (falls_through && !follow(walk, from, walk->cfg->block_of[block->end], stack))
        return false;
    if ((transfer == TRANSFER_BRANCH || transfer == TRANSFER_CALL) && last->target == NO_TARGET)
        return refuse(walk, last, "has no fixed target");
    switch (transfer) {
    case TRANSFER_BRANCH:
        return follow(walk, from, walk->cfg->block_of[last->target], stack);
    case TRANSFER_TABLE:
        return follow_table(walk, from, last, stack);
    case TRANSFER_CALL:
        return follow_call(walk, from, last, stack);
    case TRANSFER_RETURN:
        return note_return(walk, from, last, stack);
    case TRANSFER_SYNC:
    case TRANSFER_BREAK:
    case TRANSFER_CONTINUE:
        return follow_stack(walk, from, last, stack);
    case TRANSFER_UNFOLLOWED:
        return refuse(walk, last, "transfers control in a way that is not followed");
    default:
        return true;
    }
}

static bool has_own_edges(const Walk *walk, int32_t block) {
    return walk->local[block].callee >= 0 || walk->states[block].is_return;
}

// The whole graph is the local one with each call's edge led through the callee. Other blocks than calls and
// returns have one list for both.
static bool join_functions(Walk *walk) {
    Block *blocks = walk->cfg->blocks.items;
    int32_t count = (int32_t)walk->cfg->blocks.count;
    size_t return_edges = 0;
    for (int32_t i = 0; i < count; i++) {
        const LocalBlock *local = &walk->local[i];
        if (!has_own_edges(walk, i))
            continue;
        if (local->callee < 0 || is_conditional(&walk->kernel->code.items[blocks[i].end - 1]))
            VEC_EACH (successor, &local->successors)
                VEC_PUSH(walk->arena, &blocks[i].successors, *successor);
        if (local->callee < 0)
            continue;
        VEC_PUSH(walk->arena, &blocks[i].successors, local->callee);
        const Indices *returns = &walk->states[local->callee].returns;
        if ((return_edges += returns->count) > MAX_RETURN_EDGES)
            return FAIL(walk->error, SASSFIX_UNSUPPORTED, "more than %d pairs of a call and a return",
                        MAX_RETURN_EDGES);
        for (size_t k = 0; k < returns->count && i + 1 < count; k++)
            VEC_PUSH(walk->arena, &blocks[returns->items[k]].successors, i + 1);
    }
    int32_t *last_owner = NEW(walk->arena, int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        if (has_own_edges(walk, i)) {
            remove_repeats(&blocks[i].successors, i, last_owner);
            continue;
        }
        Indices *edges = &walk->local[i].successors;
        if (edges->count > USUAL_EDGES || edges->items[0] == edges->items[1])
            remove_repeats(edges, i, last_owner);
        blocks[i].successors = *edges;
    }
    return true;
}

static void prepare_walk(Walk *walk, const Indices *landmarks) {
    const Kernel *kernel = walk->kernel;
    const Cfg *cfg = walk->cfg;
    walk->local = NEW_RAW(walk->arena, LocalBlock, cfg->blocks.count);
    walk->states = NEW(walk->arena, BlockState, cfg->blocks.count);
    int32_t *edges = NEW_RAW(walk->arena, int32_t, USUAL_EDGES * cfg->blocks.count);
    for (size_t i = 0; i < cfg->blocks.count; i++, edges += USUAL_EDGES) {
        walk->local[i] = (LocalBlock){{edges, 0, USUAL_EDGES}, .function = -1, .callee = -1};
        edges[0] = -1; // an unused place looks like no repeat
        edges[1] = -2;
    }
    VEC_EACH (index, landmarks) {
        const Instruction *instruction = &kernel->code.items[*index];
        walk->states[cfg->block_of[*index]].prepares |= transfer_prepared_by(instruction) != TRANSFER_NONE;
        // Only a CALL asks, so there is no need to look at the operands for any other.
        int32_t before = MAX(instruction->target - 1, 0);
        if (kernel->code.items[before].opcode == OP_CALL && instruction->target > 0 &&
            holds_return_address(instruction))
            walk->states[cfg->block_of[before]].expects_return = true;
    }
    for (size_t i = 0; i < kernel->jump_tables.count; i++)
        walk->states[cfg->block_of[kernel->jump_tables.items[i].branch]].table = (int32_t)i + 1;
}

bool cfg_build(Arena *arena, const Kernel *kernel, Cfg *cfg, Error *error) {
    *cfg = (Cfg){0};
    if (!kernel->code.count)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it has no code");
    Indices landmarks = find_landmarks(arena, kernel);
    split_blocks(arena, kernel, &landmarks, cfg);
    Walk walk = {.arena = arena, .kernel = kernel, .cfg = cfg, .error = error};
    prepare_walk(&walk, &landmarks);
    schedule(&walk, 0, push(&walk, NULL, TRANSFER_RETURN, 0), 0);
    while (walk.pending) {
        const Visit *visit = walk.pending;
        walk.pending = visit->next_pending;
        if (!visit_block(&walk, visit->block, visit->stack))
            return false;
    }
    if (!join_functions(&walk))
        return false;
    find_dominators(arena, cfg);
    if (walk.jumps_back)
        find_loops(arena, cfg, walk.local);
    return true;
}
