// Demanded bits: which bits of each value can reach an effect. An instruction with none is dead.
#include "rewriter/analysis/analysis.h"
#include "rewriter/target/memory.h"

// The code is walked backwards once. What a loop then adds to values behind the walk goes on a list.
typedef enum { AHEAD, AHEAD_AND_GROWN, BEHIND, BEHIND_AND_LISTED } Progress;

typedef struct {
    Analysis *analysis;
    uint8_t *progress; // by value
    VEC(ValueId) listed;
} Demand;

static inline void demand(Demand *state, ValueId id, uint32_t bits) {
    uint32_t *demanded = &state->analysis->demanded[id];
    bool grows = bits & ~*demanded;
    uint8_t progress = state->progress[id];
    *demanded |= bits;
    state->progress[id] = progress | grows;
    if (grows & (progress == BEHIND))
        VEC_PUSH(state->analysis->arena, &state->listed, id);
}

// The bits of an input's value that the bits `wanted` of the input come from.
static uint32_t through_view(const Input *input, uint32_t wanted) {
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
static uint32_t logic_sensitivity(const Operation *operation, unsigned number) {
    uint32_t sensitive = 0;
    for (unsigned row = 0; row < 8; row++) {
        if (!((operation->control >> row ^ operation->control >> (row ^ 4 >> number)) & 1))
            continue;
        uint32_t possible = UINT32_MAX;
        for (unsigned i = 0; i < 3; i++)
            if (i != number && operation->inputs[i].is_constant)
                possible &= row & 4 >> i ? operation->inputs[i].constant : ~operation->inputs[i].constant;
        sensitive |= possible;
    }
    return sensitive;
}

static uint32_t permute_demand(uint32_t selector, unsigned number, uint32_t wanted) {
    uint32_t demanded = 0;
    for (unsigned byte = 0; byte < 4; byte++, selector >>= 4, wanted >>= 8)
        if ((selector >> 2 & 1) == number && wanted & 0xff)
            demanded |= (selector & 8 ? 0x80 : wanted & 0xff) << (selector & 3) * 8;
    return demanded;
}

static uint32_t input_demand(const Operation *operation, unsigned number, uint32_t wanted) {
    switch (operation->kind) {
    case OPERATION_SUM:
        return operation->input_count == 1 && !operation->inputs[0].negated ? wanted : and_below(wanted);
    case OPERATION_PRODUCT:
        return and_below(wanted);
    case OPERATION_LOGIC:
        return wanted & logic_sensitivity(operation, number);
    case OPERATION_PERMUTE:
        return permute_demand(operation->control, number, wanted);
    case OPERATION_SELECT:
        return wanted;
    default:
        return UINT32_MAX;
    }
}

// Constants are demanded whole, because the rest of the description leans on them.
static uint32_t read_demand(const Operation *operation, const Read *read, uint32_t wanted) {
    uint32_t demanded = 0;
    bool described = false;
    for (unsigned i = 0; i < operation->input_count; i++) {
        const Input *input = &operation->inputs[i];
        if (input->operand != read->operand || input->value != read->value)
            continue;
        if (input->is_constant)
            return UINT32_MAX;
        described = true;
        demanded |= through_view(input, input_demand(operation, i, wanted));
    }
    return described ? demanded : UINT32_MAX;
}

static bool is_described(const Analysis *analysis, int32_t index, uint32_t wanted) {
    const Operation *operation = &analysis->operations[index];
    ValueId result = register_result(&analysis->values, index);
    // A carry, a predicate or an upper word depends on its inputs in ways that are not described.
    bool described = operation->kind == OPERATION_OTHER || !(wanted & ~low_mask(operation->result_width));
    EACH_RESULT (id, &analysis->values, index)
        described &= id == result || value_of(analysis, id)->kind == VALUE_MERGE || !analysis->demanded[id];
    return described;
}

static void demand_reads(Demand *state, int32_t index) {
    Analysis *analysis = state->analysis;
    const Values *values = &analysis->values;
    const Operation *operation = &analysis->operations[index];
    uint32_t wanted = analysis->demanded[register_result(values, index)] | -(uint32_t)analysis->fixed[index];
    analysis->needed[index] = true;
    bool is_total = !operation->drops_bits && (wanted == UINT32_MAX || !operation->input_count);
    if (is_total || !is_described(analysis, index, wanted))
        EACH_READ (read, values, index)
            demand(state, read->value, UINT32_MAX);
    else
        EACH_READ (read, values, index)
            demand(state, read->value, read_demand(operation, read, wanted));
}

// Returns whether the value's demand has grown since it was last passed on.
static bool take_growth(Demand *state, ValueId id) {
    bool has_grown = state->progress[id] & 1;
    state->progress[id] = BEHIND;
    return has_grown;
}

static void demand_instruction(Demand *state, int32_t index) {
    Analysis *analysis = state->analysis;
    const Values *values = &analysis->values;
    bool grown = analysis->fixed[index] & !analysis->needed[index];
    for (ValueId id = values->first_result[index + 1], first = values->first_result[index]; id-- > first;) {
        const Value *value = value_of(analysis, id);
        bool has_grown = take_growth(state, id);
        grown |= has_grown;
        if (value->kind == VALUE_MERGE && has_grown) {
            demand(state, id - 1, analysis->demanded[id]);
            demand(state, value->previous, analysis->demanded[id]);
            analysis->flows_on[id - 1] = analysis->flows_on[value->previous] = true;
        }
    }
    if (grown)
        demand_reads(state, index);
}

static void demand_phi(Demand *state, ValueId phi) {
    Analysis *analysis = state->analysis;
    if (!take_growth(state, phi))
        return;
    const Block *block = &analysis->cfg.blocks.items[value_of(analysis, phi)->site];
    // Code in a loop may come to lean on the constant bits that the loop carries.
    if (block->loop == value_of(analysis, phi)->site)
        analysis->demanded[phi] |= known_mask(analysis->known[phi]);
    for (size_t i = 0, count = phi_input_count(&analysis->values, phi); i < count; i++) {
        ValueId input = phi_input(&analysis->values, phi, i);
        demand(state, input, analysis->demanded[phi]);
        analysis->flows_on[input] = true;
    }
}

// The compiler makes an instruction wait for an ordered access by giving the access a reader.
static bool awaits_ordered_access(const Analysis *analysis, int32_t index, const bool *ordered) {
    const Values *values = &analysis->values;
    EACH_READ (read, values, index) {
        const Value *value = value_of(analysis, read->value);
        if ((value->kind == VALUE_RESULT || value->kind == VALUE_MERGE) && ordered[value->site])
            return true;
    }
    return false;
}

// Marks the atomics and the ordered loads. NULL when there are none.
static const bool *find_ordered_accesses(const Analysis *analysis) {
    const Instructions *code = &analysis->kernel->code;
    bool *ordered = NULL;
    for (size_t index = 0; index < code->count; index++) {
        Unit unit = code->items[index].form->unit;
        MemoryAccess access;
        if (unit != UNIT_ATOMIC &&
            !(unit == UNIT_LOAD && describe_access(&code->items[index], &access) && !access.is_weak))
            continue;
        ordered = ordered ? ordered : NEW(analysis->arena, bool, code->count);
        ordered[index] = true;
    }
    return ordered;
}

static bool is_fixed(const Analysis *analysis, int32_t index, const bool *ordered) {
    const Instruction *instruction = &analysis->kernel->code.items[index];
    const Values *values = &analysis->values;
    // With no result at all it is there for its timing, or to work round the hardware.
    if (!has_no_effect(instruction) || instruction->marks & (INSTRUCTION_PINNED | INSTRUCTION_RELOCATED) ||
        instruction->target != NO_TARGET || values->first_result[index] == values->first_result[index + 1])
        return true;
    return (analysis->has_stack_pointer &&
            value_of(analysis, register_result(values, index))->location == STACK_POINTER) ||
           (ordered && awaits_ordered_access(analysis, index, ordered));
}

void find_demand(Analysis *analysis) {
    const Values *values = &analysis->values;
    const Cfg *cfg = &analysis->cfg;
    size_t count = analysis->kernel->code.count;
    analysis->demanded = NEW(analysis->arena, uint32_t, values->all.count);
    analysis->flows_on = NEW(analysis->arena, bool, values->all.count);
    analysis->needed = NEW(analysis->arena, bool, count);
    analysis->fixed = NEW(analysis->arena, bool, count);
    const bool *ordered = find_ordered_accesses(analysis);
    for (int32_t index = 0; index < (int32_t)count; index++)
        analysis->fixed[index] = is_fixed(analysis, index, ordered);
    Demand state = {analysis, .progress = NEW(analysis->arena, uint8_t, values->all.count)};
    for (size_t position = cfg->order.count; position-- > 0;) {
        int32_t number = cfg->order.items[position];
        for (int32_t index = cfg->blocks.items[number].end, first = cfg->blocks.items[number].first;
             index-- > first;)
            demand_instruction(&state, index);
        EACH_READ_PHI (phi, values, number)
            demand_phi(&state, *phi);
    }
    while (state.listed.count) {
        ValueId id = state.listed.items[--state.listed.count];
        if (value_of(analysis, id)->kind == VALUE_PHI)
            demand_phi(&state, id);
        else
            demand_instruction(&state, value_of(analysis, id)->site);
    }
}
