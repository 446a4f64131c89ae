// Finds the edges by walking the code as a thread would, with its convergence stack.
#include "program/cfg.h"

#include "program/graph.h"
#include "program/transfer.h"

// Compiled code reaches a block with one stack, or a few. A loop that leaks entries would have no end.
enum { MAX_STACKS_PER_BLOCK = 32, MAX_STACK_DEPTH = 1024, MAX_RETURN_EDGES = 1 << 22 };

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
    bool prepares;       // it has an SSY, PBK or PCNT
    bool expects_return; // some instruction loads the address after its call
    bool is_called;      // a subroutine starts here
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
    Error *error;
} Walk;

static void split_blocks(Arena *arena, const Kernel *kernel, Cfg *cfg) {
    int32_t count = (int32_t)kernel->code.count;
    bool *is_leader = NEW(arena, bool, count + 1);
    is_leader[0] = true;
    for (int32_t index = 0; index < count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        if (may_transfer(instruction) && ends_block(instruction))
            is_leader[index + 1] = true;
        if (instruction->target != NO_TARGET)
            is_leader[instruction->target] = true;
    }
    VEC_EACH (table, &kernel->jump_tables)
        VEC_EACH (target, &table->targets)
            is_leader[*target] = true;
    cfg->block_of = NEW_RAW(arena, int32_t, count + 1);
    for (int32_t index = 0; index < count; index++) {
        if (is_leader[index])
            VEC_PUSH(arena, &cfg->blocks, (Block){.first = index, .dominator = -1, .loop = -1});
        cfg->blocks.items[cfg->blocks.count - 1].end = index + 1;
        cfg->block_of[index] = (int32_t)cfg->blocks.count - 1;
    }
    cfg->block_of[count] = -1; // the padding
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

static bool schedule(Walk *walk, int32_t block, const StackEntry *stack, int32_t function) {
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

static bool follow(Walk *walk, int32_t from, int32_t to, const StackEntry *stack) {
    if (to < 0)
        return true;
    VEC_PUSH(walk->arena, &walk->local[from].successors, to);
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

// The compiler puts nothing after a trap or a failed assertion, so a subroutine may come next.
static bool ends_function(const Walk *walk, const Block *block) {
    const Instruction *last = &walk->kernel->code.items[block->end - 1];
    int32_t next = walk->cfg->block_of[block->end];
    return next >= 0 && walk->states[next].is_called && !is_guarded(last) &&
           ((last->opcode == OP_BPT && has_modifier(last, MOD_TRAP)) ||
            transfer_of(last) == TRANSFER_EXTERNAL_CALL);
}

static bool visit_block(Walk *walk, int32_t from, const StackEntry *stack) {
    const Block *block = &walk->cfg->blocks.items[from];
    const Instruction *last = &walk->kernel->code.items[block->end - 1];
    if (walk->states[from].prepares && !push_prepared(walk, block, &stack))
        return false;
    Transfer transfer = transfer_of(last);
    bool falls_through =
        transfer == TRANSFER_NONE || transfer == TRANSFER_EXTERNAL_CALL || is_conditional(last);
    if (falls_through && !ends_function(walk, block) &&
        !follow(walk, from, walk->cfg->block_of[block->end], stack))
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

// `last_owner` is by block, starts as zeros, and serves one list of each owner.
static void remove_repeats(Indices *edges, int32_t owner, int32_t *last_owner) {
    size_t kept = 0;
    VEC_EACH (edge, edges)
        if (last_owner[*edge] != owner + 1) {
            last_owner[*edge] = owner + 1;
            edges->items[kept++] = *edge;
        }
    edges->count = kept;
}

// The whole graph is the local one with each call's edge led through the callee.
static bool join_functions(Walk *walk) {
    Block *blocks = walk->cfg->blocks.items;
    int32_t count = (int32_t)walk->cfg->blocks.count;
    size_t return_edges = 0;
    for (int32_t i = 0; i < count; i++) {
        const LocalBlock *local = &walk->local[i];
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
    for (int32_t i = 0; i < count; i++)
        remove_repeats(&blocks[i].successors, i, last_owner);
    return true;
}

static void prepare_walk(Walk *walk) {
    const Kernel *kernel = walk->kernel;
    const Cfg *cfg = walk->cfg;
    walk->local = NEW_RAW(walk->arena, LocalBlock, cfg->blocks.count);
    walk->states = NEW(walk->arena, BlockState, cfg->blocks.count);
    for (size_t i = 0; i < cfg->blocks.count; i++)
        walk->local[i] = (LocalBlock){.function = -1, .callee = -1};
    for (size_t index = 0; index < kernel->code.count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        if (transfer_prepared_by(instruction))
            walk->states[cfg->block_of[index]].prepares = true;
        if (instruction->target > 0 && kernel->code.items[instruction->target - 1].opcode == OP_CALL &&
            holds_return_address(instruction))
            walk->states[cfg->block_of[instruction->target - 1]].expects_return = true;
    }
    for (size_t i = 0; i < cfg->blocks.count; i++) {
        const Instruction *last = &kernel->code.items[cfg->blocks.items[i].end - 1];
        if (transfer_of(last) == TRANSFER_CALL && last->target != NO_TARGET &&
            cfg->block_of[last->target] >= 0 && (last->opcode != OP_CALL || walk->states[i].expects_return))
            walk->states[cfg->block_of[last->target]].is_called = true;
    }
    for (size_t i = 0; i < kernel->jump_tables.count; i++)
        walk->states[cfg->block_of[kernel->jump_tables.items[i].branch]].table = (int32_t)i + 1;
}

bool cfg_build(Arena *arena, const Kernel *kernel, Cfg *cfg, Error *error) {
    *cfg = (Cfg){0};
    if (!kernel->code.count)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it has no code");
    split_blocks(arena, kernel, cfg);
    Walk walk = {.arena = arena, .kernel = kernel, .cfg = cfg, .error = error};
    prepare_walk(&walk);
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
    find_loops(arena, cfg, walk.local);
    return true;
}
