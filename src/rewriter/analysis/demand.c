#include "rewriter/analysis/demand.h"

// The bits of an input's value that the bits `wanted` of the input come from.
static uint32_t through_view(const Arg *input, uint32_t wanted) {
    uint32_t field = wanted >> input->shift, inside = (uint32_t)low_mask(input->width);
    if (input->is_signed && field & ~inside)
        field |= 1U << (input->width - 1);
    return (field & inside) << input->from;
}

// Carries move only upwards.
static uint32_t and_below(uint32_t bits) {
    return bits ? UINT32_MAX >> __builtin_clz(bits) : 0;
}

// The positions where input `number` can change the result, given the other inputs that are constant.
static uint32_t logic_demand(const Inst *inst, unsigned number) {
    Known inputs[3] = {0};
    for (unsigned i = 0; i < 3; i++) {
        uint32_t constant;
        if (i != number && constant_of(inst->args[i].value, &constant))
            inputs[i] = known_constant(apply_view(&inst->args[i], constant));
    }
    uint32_t demanded = 0;
    for (unsigned row = 0; row < 8; row++) {
        if ((inst->control >> row & 1) == (inst->control >> (row ^ 4 >> number) & 1))
            continue;
        uint32_t possible = UINT32_MAX;
        for (unsigned i = 0; i < 3; i++)
            possible &= ~(row & 4 >> i ? inputs[i].zeros : inputs[i].ones);
        demanded |= possible;
    }
    return demanded;
}

static uint32_t permute_demand(uint32_t selector, unsigned number, uint32_t wanted) {
    uint32_t demanded = 0;
    for (unsigned byte = 0; byte < 4; byte++, selector >>= 4, wanted >>= 8)
        if ((selector >> 2 & 1) == number && wanted & 0xff)
            demanded |= (selector & 8 ? 0x80 : wanted & 0xff) << (selector & 3) * 8;
    return demanded;
}

// A carry, an upper word or the top of a narrow result depends on the inputs in ways that are not described.
static bool has_undescribed_use(const uint32_t *demanded, const Inst *inst) {
    for (unsigned i = inst->output_count; i < inst->result_count; i++)
        if (inst->results[i]->uses)
            return true;
    return demanded[inst->results[0]->id] & ~low_mask(inst->result_width);
}

static uint32_t input_demand(const uint32_t *demanded, const Inst *inst, unsigned number) {
    uint32_t wanted = demanded[inst->results[inst->op == IR_COPY ? number : 0]->id];
    switch (inst->op) {
    case IR_COPY:
        return wanted;
    case IR_SUM:
        return inst->input_count == 1 && !inst->args[0].negated ? wanted : and_below(wanted);
    case IR_PRODUCT:
        return and_below(wanted);
    case IR_LOGIC:
        return wanted & logic_demand(inst, number);
    case IR_PERMUTE:
        return permute_demand(inst->control, number, wanted);
    case IR_SELECT:
        return number < 2 ? wanted : UINT32_MAX;
    default:
        return UINT32_MAX;
    }
}

uint32_t demand_of_use(const uint32_t *demanded, const Arg *use) {
    const Inst *inst = use->user;
    uint32_t constant;
    if (inst->op == IR_PHI)
        return demanded[inst->results[0]->id];
    if (use->role == ARG_OLD)
        return inst->effects & EFFECT_CONVERGENT ? UINT32_MAX : demanded[inst->results[use - inst->olds]->id];
    // Constants are demanded whole, because the instruction's meaning and the other demands rest on them.
    if (use->role != ARG_INPUT || constant_of(use->value, &constant))
        return UINT32_MAX;
    if (inst->op < IR_COPY || inst->op > IR_SELECT)
        return through_view(use, UINT32_MAX);
    if (inst->effects || has_undescribed_use(demanded, inst))
        return UINT32_MAX;
    return through_view(use, input_demand(demanded, inst, (unsigned)(use - inst->args)));
}

typedef struct {
    Arena *arena;
    uint32_t *demanded;
    bool *is_pending; // by instruction
    Insts pending;
} Worklist;

static void add_pending(Worklist *work, Inst *inst) {
    if (inst && !work->is_pending[inst->id]) {
        work->is_pending[inst->id] = true;
        VEC_PUSH(work->arena, &work->pending, inst);
    }
}

uint32_t *find_demand(Arena *arena, const Function *function, const BitFacts *facts) {
    Worklist work = {arena, NEW(arena, uint32_t, function->value_count),
                     .is_pending = NEW(arena, bool, function->inst_count)};
    VEC_RESERVE(arena, &work.pending, function->inst_count);
    EACH_BLOCK (block, function) {
        if (facts && heads_cycle(block))
            EACH_PHI (phi, block)
                work.demanded[phi->results[0]->id] = known_mask(known_of(facts, phi->results[0]));
        EACH_INST (inst, block)
            add_pending(&work, inst);
    }
    // The last comes off first, so only what loops carry is visited again.
    while (work.pending.count) {
        const Inst *inst = work.pending.items[--work.pending.count];
        work.is_pending[inst->id] = false;
        EACH_ARG (arg, inst) {
            uint32_t *demanded = &work.demanded[arg->value->id];
            uint32_t added = *demanded == UINT32_MAX ? 0 : demand_of_use(work.demanded, arg) & ~*demanded;
            *demanded |= added;
            if (added)
                add_pending(&work, arg->value->def);
        }
    }
    return work.demanded;
}
