#include "rewriter/passes/merge_gather.h"

#include "rewriter/analysis/forecast.h"

enum { MAX_HOISTED = 12, MAX_GATHERED = 4 };

// Instructions that are to run early, each after those that it reads.
typedef struct {
    const uint32_t *numbers;
    Inst *site; // they go before it
    Inst *insts[MAX_HOISTED];
    unsigned count;
} Hoist;

typedef VEC(Hoist) Hoists;

static bool is_early(const Hoist *hoist, const Inst *inst) {
    for (unsigned i = 0; i < hoist->count; i++)
        if (hoist->insts[i] == inst)
            return true;
    return !inst || inst->block != hoist->site->block ||
           hoist->numbers[inst->id] < hoist->numbers[hoist->site->id];
}

// False unless it only writes a register or a pair, from values that can be had at the site without a load.
static bool hoist_with_inputs(Hoist *hoist, Inst *inst, unsigned depth) {
    if (depth > MAX_HOISTED || inst->guard || inst->effects || inst->result_count > 2)
        return false;
    EACH_RESULT (result, inst)
        if (result->file != FILE_GENERAL)
            return false;
    EACH_ARG (arg, inst) {
        Inst *def = arg->value->def;
        if (!is_early(hoist, def) && (is_access(def) || !hoist_with_inputs(hoist, def, depth + 1)))
            return false;
    }
    if (hoist->count == MAX_HOISTED)
        return false;
    hoist->insts[hoist->count++] = inst;
    return true;
}

static bool is_read_only_load(const Inst *inst) {
    return inst->op == IR_LOAD && inst->memory.is_read_only && inst->memory.is_weak && !inst->guard &&
           inst->memory.space == SPACE_GLOBAL && !loads_through_texture_unit(inst->memory.like);
}

static bool has_wide_load(const BasicBlock *block) {
    EACH_INST (inst, block)
        if (is_read_only_load(inst) && inst->memory.bytes > 4)
            return true;
    return false;
}

static Hoist plan_block(const BasicBlock *block, const uint32_t *numbers) {
    Hoist hoist = {.numbers = numbers};
    unsigned gathered = 1;
    for (Inst *inst = block->first; inst && gathered < MAX_GATHERED; inst = inst->next) {
        if (hoist.site && inst->effects & EFFECT_ORDERS && !is_access(inst))
            break;
        if (!is_read_only_load(inst) || inst->memory.bytes > 4 || inst->effects)
            continue;
        if (!hoist.site) {
            hoist.site = inst;
            continue;
        }
        Hoist longer = hoist;
        if (!hoist_with_inputs(&longer, inst, 0))
            break;
        hoist = longer;
        gathered++;
    }
    return hoist;
}

static bool is_read_after_site(const Hoist *hoist, const Value *value) {
    EACH_USE (use, value)
        if (use->user->op == IR_PHI || use->user->block != hoist->site->block || !is_early(hoist, use->user))
            return true;
    return false;
}

static void add_live_ranges(Forecast *forecast, const Hoist *hoist) {
    uint32_t site = hoist->numbers[hoist->site->id];
    for (unsigned i = 0; i < hoist->count; i++)
        EACH_RESULT (result, hoist->insts[i])
            if (is_read_after_site(hoist, result))
                add_live_range(forecast, site, hoist->numbers[hoist->insts[i]->id], 1);
}

void gather_loads(Arena *scratch, Function *function, const Target *target) {
    const uint32_t *numbers = number_insts(scratch, function);
    Hoists hoists = {0};
    EACH_BLOCK (block, function)
        if (block->loop_depth && has_wide_load(block)) {
            Hoist hoist = plan_block(block, numbers);
            if (hoist.count)
                VEC_PUSH(scratch, &hoists, hoist);
        }
    if (!hoists.count)
        return;
    Pressures pressures = find_pressures(scratch, function);
    Forecast forecast = forecast_begin(scratch, function, &pressures, numbers);
    VEC_EACH (hoist, &hoists)
        add_live_ranges(&forecast, hoist);
    if (forecast_fits(&forecast, values_allowed(function, target)))
        VEC_EACH (hoist, &hoists)
            for (unsigned i = 0; i < hoist->count; i++)
                move_inst(hoist->site->block, hoist->site, hoist->insts[i]);
}
