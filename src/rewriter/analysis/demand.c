// Demanded bits: which bits of each value can reach an effect. An instruction with none is dead.
#include "rewriter/analysis/analysis.h"
#include "rewriter/target/sensitivity.h"

// The code is walked backwards once, which meets a value after all its readers but the phis at the heads of
// cycles. What those add goes on a list, and so does all that follows from it.
typedef struct {
    Analysis *analysis;
    uint32_t *demanded;
    bool *flows_on;
    bool *is_listed; // by value
    ValueId *listed_end;
} Demand;

#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED void demand(Demand *state, ValueId id, uint32_t bits, bool lists) {
    if (lists) {
        bool is_new = !!(bits & ~state->demanded[id]) & !state->is_listed[id];
        *state->listed_end = id;
        state->listed_end += is_new;
        state->is_listed[id] |= is_new;
    }
    state->demanded[id] |= bits;
}

// Passes on what is demanded of the merges. Returns what is demanded of the results other than `result`: a
// carry, a predicate or an upper word depends on its inputs in ways that are not described.
SPECIALISED uint32_t demand_results(Demand *state, ValueId first, ValueId end, ValueId result, bool lists) {
    const Value *all = state->analysis->values.all.items;
    uint32_t others = 0;
    for (ValueId id = end; id-- > first;) {
        uint32_t bits = state->demanded[id];
        if (all[id].kind == VALUE_MERGE) {
            state->demanded[--id] |= bits;
            demand(state, all[id + 1].previous, bits, lists);
            state->flows_on[id] |= bits != 0;
            state->flows_on[all[id + 1].previous] |= bits != 0;
        }
        others |= id == result ? 0 : state->demanded[id];
    }
    return others;
}

SPECIALISED void demand_instruction(Demand *state, int32_t index, bool lists) {
    static const uint32_t present[2 * USUAL_READS] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    Analysis *analysis = state->analysis;
    const Values *values = &analysis->values;
    ValueId first = values->first_result[index], end = values->first_result[index + 1],
            result = register_result(values, index);
    uint32_t others = end - first > 1 ? demand_results(state, first, end, result, lists)
                                      : state->demanded[first & -(ValueId)((end > first) & !result)];
    uint32_t wanted = state->demanded[result] | -(uint32_t)analysis->fixed[index];
    if (!(wanted | others))
        return;
    analysis->needed[index] = true;
    const Summary *summary = analysis->summaries[index];
    const Read *reads = reads_of(values, index);
    unsigned count = values->first_read[index + 1] - values->first_read[index];
    if ((count > USUAL_READS) | ((wanted != UINT32_MAX) & (summary->operation.input_count > 0))) {
        const Operation *operation = &analysis->operations[index];
        bool is_described =
            !others && (operation->drops_bits || (wanted != UINT32_MAX && operation->input_count)) &&
            (operation->kind == OPERATION_OTHER || !(wanted & ~low_mask(operation->result_width)));
        for (const Read *read = reads; read < reads + count; read++)
            demand(state, read->value,
                   is_described ? operand_sensitivity(operation, read->operand, read->value, wanted)
                                : UINT32_MAX,
                   lists);
        return;
    }
    uint32_t bits[USUAL_READS];
    for (unsigned i = 0; i < USUAL_READS; i++)
        bits[i] = (summary->demands[i] | -(uint32_t)(others != 0)) & present[USUAL_READS - count + i];
    for (unsigned i = 0; i < USUAL_READS; i++)
        demand(state, reads[i].value, bits[i], lists);
}

SPECIALISED void demand_phi(Demand *state, PhiInputs inputs, ValueId phi, bool lists) {
    const Analysis *analysis = state->analysis;
    const Value *value = value_of(analysis, phi);
    if (!state->demanded[phi])
        return;
    // Code in a loop may come to lean on the constant bits that the loop carries.
    if (analysis->cfg.blocks.items[value->site].loop == value->site)
        state->demanded[phi] |= known_mask(analysis->known[phi]);
    uint32_t bits = state->demanded[phi];
    int slot = analysis->values.slot_of[value->location];
    ValueId first = inputs.first[slot], second = inputs.second[slot];
    demand(state, first, bits, lists);
    demand(state, second, bits, lists);
    state->flows_on[first] = state->flows_on[second] = true;
    for (size_t i = 2; i < inputs.count; i++) {
        ValueId input = phi_input(&analysis->values, phi, i);
        demand(state, input, bits, lists);
        state->flows_on[input] = true;
    }
}

static void walk_block(Demand *state, int32_t number) {
    const Values *values = &state->analysis->values;
    const Block *block = &values->cfg->blocks.items[number];
    for (int32_t index = block->end, first = block->first; index-- > first;)
        demand_instruction(state, index, false);
    if (values->first_read_phi[number] == values->first_read_phi[number + 1])
        return;
    PhiInputs inputs = phi_inputs_of(values, number);
    EACH_READ_PHI (phi, values, number)
        demand_phi(state, inputs, *phi, values->heads_cycle[number]);
}

// The compiler makes an instruction wait for an ordered access by giving the access a reader.
static void fix_readers_of_ordered_accesses(Analysis *analysis) {
    VEC_EACH (read, &analysis->values.reads) {
        const Value *value = value_of(analysis, read->value);
        if ((value->kind == VALUE_RESULT || value->kind == VALUE_MERGE) &&
            analysis->summaries[value->site]->is_ordered)
            analysis->fixed[read->instruction] = true;
    }
}

static void fix_writers_of_stack_pointer(Analysis *analysis) {
    const Values *values = &analysis->values;
    int slot = values->slot_of[STACK_POINTER];
    if (slot < 0)
        return;
    for (uint32_t at = values->first_write[slot]; at < values->first_write[slot + 1]; at++) {
        int32_t index = value_of(analysis, values->writes[at])->site;
        analysis->fixed[index] |= register_result(values, index) == values->writes[at];
    }
}

void find_demand(Analysis *analysis) {
    const Values *values = &analysis->values;
    analysis->demanded = NEW(analysis->arena, uint32_t, values->all.count);
    analysis->flows_on = NEW(analysis->arena, bool, values->all.count);
    analysis->needed = NEW(analysis->arena, bool, analysis->kernel->code.count);
    if (analysis->has_ordered_access)
        fix_readers_of_ordered_accesses(analysis);
    if (analysis->has_stack_pointer)
        fix_writers_of_stack_pointer(analysis);
    ValueId *listed = NEW_RAW(analysis->arena, ValueId, values->all.count + 1);
    Demand state = {analysis, analysis->demanded, analysis->flows_on,
                    NEW(analysis->arena, bool, values->all.count), listed};
    for (size_t position = analysis->cfg.order.count; position-- > 0;)
        walk_block(&state, analysis->cfg.order.items[position]);
    while (state.listed_end > listed) {
        ValueId id = *--state.listed_end;
        const Value *value = value_of(analysis, id);
        state.is_listed[id] = false;
        if (value->kind == VALUE_PHI)
            demand_phi(&state, phi_inputs_of(values, value->site), id, true);
        else if (value->kind != VALUE_ENTRY)
            demand_instruction(&state, value->site, true);
    }
}
