#include "rewriter/analysis/uniformity.h"

#include "rewriter/target/launch.h"
#include "rewriter/target/stack.h"

typedef struct {
    Arena *arena;
    bool *varies;
    Values pending;
} Marking;

static void mark_results(Marking *marking, const Inst *inst) {
    if (!inst->result_count || marking->varies[inst->results[0]->id])
        return;
    EACH_RESULT (result, inst) {
        marking->varies[result->id] = true;
        VEC_PUSH(marking->arena, &marking->pending, result);
    }
}

bool *find_varying_values(Arena *arena, const Function *function) {
    Marking marking = {arena, .varies = NEW(arena, bool, function->value_count)};
    Insts *chosen_phis = NEW(arena, Insts, function->blocks.count); // by the block whose branch chooses
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            if (inst->op == IR_PHI && block->loop != block && block->dominator->successors.count > 1)
                VEC_PUSH(arena, &chosen_phis[block->dominator->id], inst);
            if (reads_thread_identity(inst) || touches_local_memory(inst) || is_atomic(inst))
                mark_results(&marking, inst);
        }
    while (marking.pending.count) {
        const Value *value = marking.pending.items[--marking.pending.count];
        EACH_USE (use, value) {
            const BasicBlock *block = use->user->block;
            mark_results(&marking, use->user);
            if (use->role == ARG_GUARD && use->user == block->last)
                VEC_EACH (phi, &chosen_phis[block->id])
                    mark_results(&marking, *phi);
        }
    }
    return marking.varies;
}
