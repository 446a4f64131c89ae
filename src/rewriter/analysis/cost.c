#include "rewriter/analysis/cost.h"

#include <math.h>

#include "rewriter/target/launch.h"

static const double SLOW_PATH_SHARE = 1e-4;
static const double COST_ISSUE = 0.3;
// An instruction that goes has often only filled a slot in which its warp would have waited anyway.
static const double REMOVAL_YIELD = 0.5;

static bool enters_slow_path(const Function *function, const BasicBlock *block) {
    if (block->predecessors.count != 1)
        return false;
    const BasicBlock *before = block->predecessors.items[0];
    const Arg *guard = before->successors.count > 1 && before->last ? before->last->guard : NULL;
    bool when_huge, is_taken = before->source_end != block->source_first;
    return guard && guard->value->def && tests_for_huge_argument(function, guard->value->def, &when_huge) &&
           when_huge == (is_taken != guard->negated);
}

double *find_frequencies(Arena *arena, const Function *function) {
    double *frequency = NEW(arena, double, function->blocks.count);
    bool *is_warm = NEW(arena, bool, function->blocks.count);
    EACH_BLOCK (block, function) {
        // Predecessors later in the order close loops, and count as cold.
        bool is_reached = !block->dominator;
        EACH_BLOCK_OF (predecessor, block->predecessors)
            is_reached |= is_warm[predecessor->id];
        is_warm[block->id] = is_reached && !enters_slow_path(function, block);
        frequency[block->id] = block_frequency(block) * (is_warm[block->id] ? 1 : SLOW_PATH_SHARE);
    }
    return frequency;
}

double issue_cost(const Inst *inst) {
    if (inst->op == IR_PHI || inst->op == IR_ENTRY)
        return 0;
    return is_global_access(inst) ? COST_GLOBAL : COST_ISSUE;
}

double base_cost(const Function *function) {
    Arena *scratch = arena_child(function->arena);
    const double *frequency = find_frequencies(scratch, function);
    double total = 0;
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            unsigned words = is_local_access(inst) ? (inst->memory.bytes + 3) / 4 : 0;
            total += frequency[block->id] *
                     (issue_cost(inst) + words * (inst->op == IR_STORE ? COST_LOCAL_STORE : COST_LOCAL_LOAD));
        }
    arena_free(scratch);
    return total;
}

double gain_of_fewer_instructions(double cost_before, double cost_after) {
    return cost_after < cost_before ? REMOVAL_YIELD * (cost_before - cost_after) / cost_before : 0;
}

double occupancy_penalty(uint32_t warps_before, uint32_t warps_after) {
    return pow((double)warps_before / warps_after, 0.4);
}
