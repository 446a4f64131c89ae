// Branch simplification: branches whose guards are constant, and branches to the next instruction.
#include "rewriter/analysis/constants.h"
#include "rewriter/ir/graph.h"
#include "rewriter/passes/pass.h"

// Control passes over blocks that have lost their code.
static BasicBlock *next_block(const Function *function, const BasicBlock *block) {
    for (size_t id = block->id + 1; id < function->blocks.count; id++)
        if (function->blocks.items[id]->reachable || function->blocks.items[id]->first)
            return function->blocks.items[id];
    return NULL;
}

static Inst *changeable_terminator(const BasicBlock *block) {
    Inst *last = terminator_of(block);
    return last && !(last->effects & EFFECT_PINNED) && !last->result_count ? last : NULL;
}

// The block's guarded branch, or a guarded exit: any transfer with no edge of its own.
static Inst *guarded_transfer(const Function *function, const BasicBlock *block) {
    Inst *last = changeable_terminator(block);
    if (!last || !last->guard)
        return NULL;
    bool only_falls_through =
        block->successors.count == 1 && block->successors.items[0] == next_block(function, block);
    return last->op == IR_BRANCH || (only_falls_through && !last->target) ? last : NULL;
}

// By block: the one successor that a constant guard leaves it, or NULL. The whole is NULL if there is none.
static BasicBlock **find_outcomes(Arena *arena, const Function *function) {
    Constants constants = find_constants(arena, function);
    BasicBlock **outcomes = NULL;
    EACH_BLOCK (block, function) {
        const Inst *last = guarded_transfer(function, block);
        Constant guard = last ? constant_predicate(&constants, last->guard) : (Constant){0};
        if (!guard.is_known || (guard.number && last->op != IR_BRANCH))
            continue;
        outcomes = outcomes ? outcomes : NEW(arena, BasicBlock *, function->blocks.count);
        outcomes[block->id] = guard.number ? last->target : next_block(function, block);
    }
    return outcomes;
}

static bool *find_survivors(Arena *arena, const Function *function, BasicBlock *const *outcomes) {
    bool *survives = NEW(arena, bool, function->blocks.count);
    BasicBlocks pending = {0};
    VEC_PUSH(arena, &pending, function->blocks.items[0]);
    survives[0] = true;
    while (pending.count) {
        const BasicBlock *block = pending.items[--pending.count];
        EACH_BLOCK_OF (successor, block->successors) {
            if (survives[successor->id] || (outcomes[block->id] && outcomes[block->id] != successor))
                continue;
            survives[successor->id] = true;
            VEC_PUSH(arena, &pending, successor);
        }
    }
    return survives;
}

// Symbols, unwinding tables and jump tables describe calls, returns and indexed branches.
static bool can_drop(const Function *function, const BasicBlock *block) {
    bool calls =
        block->id + 1 < function->blocks.count && function->blocks.items[block->id + 1]->is_return_site;
    if (calls || block->is_return_site)
        return false;
    EACH_BLOCK_OF (successor, block->successors)
        if (successor->is_return_site)
            return false;
    EACH_INST (inst, block)
        if (inst->effects & (EFFECT_PINNED | EFFECT_STACK))
            return false;
    const Inst *last = terminator_of(block);
    return !function->source->jump_tables.count || !last || last->op == IR_BRANCH || !block->successors.count;
}

// A point of reconvergence or a return address is a label with no edge.
static bool keeps_its_labels(const BasicBlock *block, const bool *survives) {
    EACH_INST (inst, block)
        if (inst->target && inst->op != IR_BRANCH && inst->target->reachable && !survives[inst->target->id])
            return false;
    return true;
}

static bool can_drop_the_rest(const Function *function, const bool *survives) {
    EACH_BLOCK (block, function)
        if (!(survives[block->id] ? keeps_its_labels(block, survives) : can_drop(function, block)))
            return false;
    return true;
}

static void settle_branch(Function *function, BasicBlock *block, const BasicBlock *outcome) {
    if (outcome == block->last->target)
        remove_guard(function, block->last);
    else
        remove_inst(block->last);
    if (block->successors.count == 2)
        remove_edge(block, block->successors.items[block->successors.items[0] == outcome ? 1 : 0]);
}

// All or none, as it is their sum that decides which code can no longer be reached.
static void fold_constant_branches(Arena *scratch, Function *function, Changes *changes) {
    BasicBlock **outcomes = find_outcomes(scratch, function);
    if (!outcomes || !can_drop_the_rest(function, find_survivors(scratch, function, outcomes)))
        return;
    EACH_BLOCK (block, function)
        if (outcomes[block->id]) {
            count_change(changes, block->last);
            settle_branch(function, block, outcomes[block->id]);
        }
    update_graph(function);
    remove_trivial_phis(function);
}

static void remove_branches_to_next(const Function *function, uint32_t first_new_id, Changes *changes) {
    EACH_BLOCK (block, function) {
        Inst *last = changeable_terminator(block);
        if (!last || last->op != IR_BRANCH || last->target != next_block(function, block))
            continue;
        // One whose guard has just gone is counted already.
        if (last->id < first_new_id)
            count_change(changes, last);
        remove_inst(last);
    }
}

bool pass_branches(Function *function, const Target *target, Remarks *remarks) {
    (void)target;
    Arena *scratch = arena_child(function->arena);
    Changes changes = {0};
    uint32_t first_new_id = function->inst_count;
    fold_constant_branches(scratch, function, &changes);
    remove_branches_to_next(function, first_new_id, &changes);
    arena_free(scratch);
    return remark_on_changes(remarks, PASS_BRANCHES, changes, "simplified", "branches always go the same way",
                             "make the condition a compile-time constant");
}
