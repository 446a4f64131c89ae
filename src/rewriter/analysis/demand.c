// Demanded bits: which bits of each value can reach an effect. An instruction with none is dead.
#include "rewriter/analysis/analysis.h"
#include "rewriter/target/sensitivity.h"

// The code is walked backwards once, which meets a value after all its readers but the phis at the heads of
// cycles. What those add goes on a list, and so does all that follows from it.
typedef struct {
    Analysis *analysis;
    uint32_t *demanded;
    bool *flows_on;
    bool *is_walked; // by block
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
    Analysis *analysis = state->analysis;
    const Values *values = &analysis->values;
    ValueId result = register_result(values, index);
    uint32_t others = demand_results(state, values->first_result[index], values->first_result[index + 1],
                                     result, lists),
             wanted = state->demanded[result] | -(uint32_t)analysis->fixed[index];
    analysis->needed[index] = wanted | others;
    if (!(wanted | others))
        return;
    const Operation *operation = analysis->operations[index];
    bool is_partial = !others &&
                      (operation->drops_bits || (wanted != UINT32_MAX && operation->input_count)) &&
                      (operation->kind == OPERATION_OTHER || !(wanted & ~low_mask(operation->result_width)));
    EACH_READ (read, values, index)
        demand(state, read->value,
               is_partial ? operand_sensitivity(operation, read->operand, read->value, wanted) : UINT32_MAX,
               lists);
}

static void demand_unusual_instruction(Demand *state, int32_t index) {
    demand_instruction(state, index, false);
}

// `needed` starts out true, as it nearly always is.
static void walk_instructions(Demand *state, size_t first, size_t end) {
    const Analysis *analysis = state->analysis;
    const ValueId *first_result = analysis->values.first_result;
    const uint32_t *first_read = analysis->values.first_read;
    const Read *all_reads = analysis->values.reads.items;
    const Summary *const *summaries = analysis->summaries;
    const Value *all = analysis->values.all.items;
    const bool *fixed = analysis->fixed;
    uint32_t *demanded = state->demanded;
    for (size_t index = end; index-- > first;) {
        const Summary *summary = summaries[index];
        ValueId id = first_result[index], results = first_result[index + 1] - id;
        uint32_t wanted = demanded[id & -results];
        if (results == 2) {
            // A merge passes its demand on. With another result, only whether it is demanded matters.
            const Value *second = &all[id + 1];
            uint32_t merged = demanded[id + 1] & -(uint32_t)(second->kind == VALUE_MERGE);
            demanded[second->previous] |= merged;
            wanted = demanded[id] |= merged;
            state->flows_on[id] |= merged != 0;
            state->flows_on[second->previous] |= merged != 0;
            wanted |= -(uint32_t)(demanded[id + 1] != merged);
        }
        wanted |= -(uint32_t)fixed[index];
        if (results > 2 || !summary->is_usual || !wanted || (wanted | summary->irrelevant) != UINT32_MAX) {
            demand_unusual_instruction(state, (int32_t)index);
            continue;
        }
        const Read *reads = all_reads + first_read[index];
        for (unsigned i = 0; i < USUAL_READS; i++)
            demanded[reads[i].value] |= summary->demands[i];
    }
}

// Bit i of `lists` is for input i, and bit 2 for the rest too.
SPECIALISED void demand_phi(Demand *state, PhiInputs inputs, bool heads_loop, ValueId phi, unsigned lists) {
    const Analysis *analysis = state->analysis;
    if (!state->demanded[phi])
        return;
    // Code in a loop may come to lean on the constant bits that the loop carries.
    if (heads_loop)
        state->demanded[phi] |= known_mask(analysis->known[phi]);
    uint32_t bits = state->demanded[phi];
    int slot = analysis->values.slot_of[value_of(analysis, phi)->location];
    ValueId first = inputs.first[slot], second = inputs.second[slot];
    demand(state, first, bits, lists & 1);
    demand(state, second, bits, lists & 2);
    state->flows_on[first] = state->flows_on[second] = true;
    for (size_t i = 2; i < inputs.count; i++) {
        ValueId input = phi_input(&analysis->values, phi, i);
        demand(state, input, bits, lists & 4);
        state->flows_on[input] = true;
    }
}

static void walk_block(Demand *state, int32_t number) {
    const Values *values = &state->analysis->values;
    const Block *block = &values->cfg->blocks.items[number];
    state->is_walked[number] = true;
    // A call to another section ends its block, and has reads that its summary does not show.
    if (values->has_calls)
        demand_unusual_instruction(state, block->end - 1);
    walk_instructions(state, (size_t)block->first, (size_t)block->end - values->has_calls);
    if (values->first_read_phi[number] == values->first_read_phi[number + 1])
        return;
    PhiInputs inputs = phi_inputs_of(values, number);
    unsigned lists = 0;
    for (unsigned i = 0; values->heads_cycle[number] && i < block->predecessors.count; i++)
        lists |= (unsigned)state->is_walked[block->predecessors.items[i]] << MIN(i, 2U);
    EACH_READ_PHI (phi, values, number)
        demand_phi(state, inputs, block->loop == number, *phi, lists);
}

// The compiler makes an instruction wait for an ordered access by giving the access a reader.
static void fix_readers_of_ordered_accesses(Analysis *analysis) {
    VEC_EACH (read, &analysis->values.reads) {
        const Value *value = value_of(analysis, read->value);
        if ((value->kind == VALUE_RESULT || value->kind == VALUE_MERGE) &&
            analysis->summaries[value->site]->flags & SUMMARY_ORDERED)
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

void find_demand(Analysis *analysis, bool has_ordered_access) {
    const Values *values = &analysis->values;
    analysis->demanded = NEW(analysis->arena, uint32_t, values->all.count);
    analysis->flows_on = NEW(analysis->arena, bool, values->all.count);
    analysis->needed = NEW_RAW(analysis->arena, bool, analysis->kernel->code.count);
    memset(analysis->needed, true, analysis->kernel->code.count);
    VEC_EACH (block, &analysis->cfg.blocks)
        if (!block->reachable)
            memset(analysis->needed + block->first, false, (size_t)(block->end - block->first));
    if (has_ordered_access)
        fix_readers_of_ordered_accesses(analysis);
    if (analysis->has_stack_pointer)
        fix_writers_of_stack_pointer(analysis);
    ValueId *listed = NEW_RAW(analysis->arena, ValueId, values->all.count + 1);
    Demand state = {analysis,
                    analysis->demanded,
                    analysis->flows_on,
                    NEW(analysis->arena, bool, analysis->cfg.blocks.count),
                    NEW(analysis->arena, bool, values->all.count),
                    listed};
    for (size_t position = analysis->cfg.order.count; position-- > 0;)
        walk_block(&state, analysis->cfg.order.items[position]);
    while (state.listed_end > listed) {
        ValueId id = *--state.listed_end;
        const Value *value = value_of(analysis, id);
        state.is_listed[id] = false;
        if (value->kind == VALUE_PHI)
            demand_phi(&state, phi_inputs_of(values, value->site),
                       analysis->cfg.blocks.items[value->site].loop == value->site, id, ~0U);
        else if (value->kind != VALUE_ENTRY)
            demand_instruction(&state, value->site, true);
    }
}
