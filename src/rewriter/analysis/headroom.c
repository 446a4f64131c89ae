#include "rewriter/analysis/headroom.h"

enum {
    MAX_EXTENSION = 64,  // in instructions and blocks, over all paths
    MAX_USES_SEEN = 32,  // when looking for a later one
    SPARE_FOR_TUPLES = 2 // their alignment leaves gaps
};

// The function's register count stays what it is, whatever the budget would allow.
static void measure(Headroom *headroom) {
    const Function *function = headroom->function;
    Pressures pressures = find_pressures(headroom->arena, function);
    uint32_t available =
        registers_for_values(function, MIN(function->register_budget, function->resources.registers));
    available -= MIN(available, headroom->target->register_margin);
    headroom->limit = MIN(available, pressures.most.general);
    if (!function->shares_registers && available > headroom->limit + SPARE_FOR_TUPLES)
        headroom->limit = available - SPARE_FOR_TUPLES;
    headroom->pressures = pressures.at;
    headroom->inst_count = function->inst_count;
    headroom->places = NEW(headroom->arena, uint32_t, function->inst_count);
    uint32_t place = 0;
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            headroom->places[inst->id] = place++;
}

static bool is_used_later(const Headroom *headroom, const Value *value, const Inst *inst) {
    unsigned seen = 0;
    for (const Arg *use = value->uses; use && seen++ < MAX_USES_SEEN; use = use->next_use) {
        const Inst *user = use->user;
        if (user->op == IR_PHI) {
            if (dominates(inst->block, user->block->predecessors.items[use - user->args]))
                return true;
        } else if (user->block != inst->block) {
            if (dominates(inst->block, user->block))
                return true;
        } else if (MAX(user->id, inst->id) < headroom->inst_count &&
                   headroom->places[user->id] >= headroom->places[inst->id]) {
            return true;
        }
    }
    return false;
}

// The instructions that a longer life would cross.
typedef struct {
    const Inst *insts[MAX_EXTENSION];
    unsigned count, steps;
} Extension;

static bool touches(const Inst *inst, const Value *value) {
    if (inst->op != IR_PHI)
        EACH_ARG (arg, inst)
            if (arg->value == value)
                return true;
    return inst == value->def;
}

// A call to another section has them all as its results.
static bool clobbers_registers(const Inst *inst) {
    if (inst->effects & EFFECT_CONTROL)
        EACH_RESULT (result, inst)
            if (result->file == FILE_GENERAL)
                return true;
    return false;
}

// Walks back from `last` on every path. A loop that does not touch the value uses up the steps.
static bool walk_back(Extension *extension, const Value *value, const BasicBlock *block, const Inst *last) {
    for (const Inst *inst = last; inst; inst = inst->previous) {
        if (extension->steps++ >= MAX_EXTENSION || (clobbers_registers(inst) && inst != value->def))
            return false;
        if (touches(inst, value))
            return true;
        extension->insts[extension->count++] = inst;
    }
    EACH_BLOCK_OF (predecessor, block->predecessors)
        if (extension->steps++ >= MAX_EXTENSION ||
            !walk_back(extension, value, predecessor, predecessor->last))
            return false;
    return true;
}

bool extend_life(Headroom *headroom, const Value *value, const Inst *inst) {
    if (!headroom->pressures)
        measure(headroom);
    if (is_used_later(headroom, value, inst))
        return true;
    Extension extension = {0};
    if (!walk_back(&extension, value, inst->block, inst->previous))
        return false;
    for (unsigned i = 0; i < extension.count; i++) {
        uint32_t id = extension.insts[i]->id;
        if (id < headroom->inst_count && headroom->pressures[id].general++ >= headroom->limit)
            return false;
    }
    return true;
}
