// Provenance: each bit of a value is 0, 1, or a copy of a bit of an earlier definition.
#include "rewriter/analysis/known.h"

// With a table in place of shifts, the compiler turns the loops over 32 bits into vector code.
#define FOUR_MASKS(at) 1U << (at), 2U << (at), 4U << (at), 8U << (at)
static const uint32_t position_masks[32] = {FOUR_MASKS(0),  FOUR_MASKS(4),  FOUR_MASKS(8),  FOUR_MASKS(12),
                                            FOUR_MASKS(16), FOUR_MASKS(20), FOUR_MASKS(24), FOUR_MASKS(28)};

// The bits that are not known count up from `lowest`.
static inline void consecutive_bits(Bit lowest, Known known, Bits *bits) {
    if (!known_mask(known)) {
        for (unsigned at = 0; at < 32; at++)
            bits->at[at] = lowest + at;
        return;
    }
    for (unsigned at = 0; at < 32; at++)
        bits->at[at] = (-(uint32_t) !(known_mask(known) & position_masks[at]) & (lowest + at)) -
                       -(uint32_t) !(~known.ones & position_masks[at]);
}

static void own_bits(ValueId id, Known known, Bits *bits) {
    consecutive_bits(32 * id, known, bits);
}

static const Bits *provenance_of(const Analysis *analysis, ValueId id) {
    return analysis->provenance[is_bank_word(id) ? 0 : id];
}

void bits_of(const Analysis *analysis, ValueId id, Bits *bits) {
    if (!id)
        *bits = (Bits){0};
    else if (is_bank_word(id))
        own_bits(id, (Known){0}, bits);
    else if (analysis->provenance[id])
        *bits = *analysis->provenance[id];
    else
        own_bits(id, analysis->known[id], bits);
}

uint32_t bits_agree(const Bits *a, const Bits *b) {
    uint32_t same = 0;
    for (unsigned at = 0; at < 32; at++)
        same |= -(uint32_t)(a->at[at] == b->at[at]) & position_masks[at];
    return same;
}

uint32_t bits_equal_to(const Bits *bits, Bit origin) {
    uint32_t same = 0;
    for (unsigned at = 0; at < 32; at++)
        same |= -(uint32_t)(bits->at[at] == origin) & position_masks[at];
    return same;
}

ValueId copied_value(const Analysis *analysis, ValueId id) {
    const Bits *bits = provenance_of(analysis, id);
    if (!bits)
        return id;
    ValueId root = bits->at[__builtin_ctz(~known_mask(analysis->known[id]))] / 32;
    Bits whole;
    bits_of(analysis, root, &whole);
    return bits_agree(bits, &whole) == UINT32_MAX ? root : id;
}

void input_bits(const Analysis *analysis, const Input *input, Bits *bits) {
    if (input->is_constant || (input->value && !input->is_signed && !provenance_of(analysis, input->value))) {
        consecutive_bits(32 * input->value + input->from - input->shift, known_of_field(analysis, input),
                         bits);
        return;
    }
    bits_of(analysis, input->value, bits);
    if (is_whole(input))
        return;
    Bits whole = *bits;
    Bit fill = input->is_signed ? whole.at[input->from + input->width - 1] : BIT_ZERO;
    for (unsigned at = 0; at < 32; at++)
        bits->at[at] = at < input->shift ? BIT_ZERO : fill;
    memcpy(bits->at + input->shift, whole.at + input->from,
           MIN(input->width, 32U - input->shift) * sizeof(Bit));
}

typedef struct {
    Analysis *analysis;
    // By value: a filter of the other values that it copies bits of. Few meet, so it saves comparing bits.
    uint64_t *sources;
    bool *is_constant;     // by value
    Operation *operations; // of the walked instructions, with their inputs named
} Tracer;

static uint64_t sources_of(const Tracer *tracer, ValueId id) {
    return tracer->sources[is_bank_word(id) ? 0 : id] | UINT64_C(1) << id % 64;
}

static void note_constant(const Tracer *tracer, ValueId id) {
    tracer->is_constant[id] = known_mask(tracer->analysis->known[id]) == UINT32_MAX;
}

// The bits are for the caller to fill.
static Bits *add_provenance(const Tracer *tracer, ValueId id, uint64_t sources) {
    Bits *bits = NEW_RAW(tracer->analysis->arena, Bits, 1);
    tracer->analysis->provenance[id] = bits;
    tracer->sources[id] = sources;
    return bits;
}

static uint64_t sources_of_inputs(const Tracer *tracer, const Operation *operation) {
    uint64_t sources = 0;
    for (unsigned i = 0; i < MAX_INPUTS; i++)
        sources |= operation->inputs[i].value ? sources_of(tracer, operation->inputs[i].value) : 0;
    return sources;
}

static void record(const Tracer *tracer, ValueId id, const Bits *bits, uint64_t sources) {
    Known known = {bits_equal_to(bits, BIT_ZERO), bits_equal_to(bits, BIT_ONE)};
    uint32_t own = 0;
    for (unsigned at = 0; at < 32; at++)
        own |= -(uint32_t)(bits->at[at] == 32 * id + at) & position_masks[at];
    tracer->analysis->known[id] = known;
    if (~(known_mask(known) | own))
        *add_provenance(tracer, id, sources) = *bits;
}

// A move, a shift or an extension.
static inline void trace_copy(const Tracer *tracer, const Input *input, ValueId id) {
    Analysis *analysis = tracer->analysis;
    Known known = analysis->known[id] = known_of_field(analysis, input);
    if (known_mask(known) == UINT32_MAX)
        return;
    const Bits *copied = provenance_of(analysis, input->value);
    uint64_t sources = sources_of(tracer, input->value);
    if (!copied && !input->is_signed) {
        consecutive_bits(32 * input->value + input->from - input->shift, known,
                         add_provenance(tracer, id, sources));
    } else if (copied && is_whole(input)) {
        analysis->provenance[id] = copied;
        tracer->sources[id] = sources;
    } else {
        input_bits(analysis, input, add_provenance(tracer, id, sources));
    }
}

static void join_terms(const Analysis *analysis, const Operation *operation, Bits *bits) {
    *bits = (Bits){0};
    for (unsigned i = 0; i < operation->input_count; i++) {
        Bits term;
        input_bits(analysis, &operation->inputs[i], &term);
        for (unsigned at = 0; at < 32; at++)
            bits->at[at] |= term.at[at];
    }
}

// Only a conversion leaves some bits of its result undescribed.
static void trace_narrow_sum(const Tracer *tracer, const Operation *operation, ValueId id, Known known,
                             bool is_joined) {
    uint32_t described = (uint32_t)low_mask(operation->result_width);
    tracer->analysis->known[id] = (Known){known.zeros & described, known.ones & described};
    if (!is_joined || known_mask(known) == UINT32_MAX)
        return;
    Bits bits;
    join_terms(tracer->analysis, operation, &bits);
    for (unsigned at = operation->result_width; at < 32; at++)
        bits.at[at] = 32 * id + at;
    record(tracer, id, &bits, sources_of_inputs(tracer, operation));
}

static void trace_sum(const Tracer *tracer, const Operation *operation, ValueId id) {
    bool is_joined;
    Known known = tracer->analysis->known[id] = sum_known(tracer->analysis, operation, &is_joined);
    if (operation->result_width < 32)
        trace_narrow_sum(tracer, operation, id, known, is_joined);
    else if (is_joined && known_mask(known) != UINT32_MAX)
        join_terms(tracer->analysis, operation,
                   add_provenance(tracer, id, sources_of_inputs(tracer, operation)));
}

// The positions where two inputs are known to be the same bit of a value.
static uint32_t shared_positions(const Tracer *tracer, const Input *a, const Input *b) {
    if (a->is_constant | b->is_constant | !(sources_of(tracer, a->value) & sources_of(tracer, b->value)))
        return 0;
    Bits first, second;
    input_bits(tracer->analysis, a, &first);
    input_bits(tracer->analysis, b, &second);
    return bits_agree(&first, &second);
}

// A position allows those rows of the truth table that agree with its known bits and where equal origins have
// equal values. It is constant, or a copy of an input, if it is so in all of them.
static void trace_logic(const Tracer *tracer, const Operation *operation, ValueId id) {
    Analysis *analysis = tracer->analysis;
    const Input *inputs = operation->inputs;
    Known in[3], known = {UINT32_MAX, UINT32_MAX};
    uint32_t shared[3], copies[3] = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
    for (unsigned i = 0; i < 3; i++) {
        in[i] = known_of_field(analysis, inputs + i);
        shared[i] = shared_positions(tracer, inputs + i, inputs + (i + 1) % 3);
    }
#pragma GCC unroll 8
    for (unsigned row = 0; row < 8; row++) {
        uint32_t excluded = 0, gives_one = -(uint32_t)(operation->control >> row & 1);
        for (unsigned i = 0; i < 3; i++) {
            bool is_set = row & 4 >> i, is_next_set = row & 4 >> (i + 1) % 3;
            excluded |= (is_set ? in[i].zeros : in[i].ones) | (is_set != is_next_set ? shared[i] : 0);
        }
        known = (Known){known.zeros & (excluded | ~gives_one), known.ones & (excluded | gives_one)};
        for (unsigned i = 0; i < 3; i++)
            copies[i] &= excluded | (row & 4 >> i ? gives_one : ~gives_one);
    }
    analysis->known[id] = known;
    uint32_t open = ~known_mask(known);
    if (!(open & (copies[0] | copies[1] | copies[2])))
        return;
    Bits bits, source;
    own_bits(id, known, &bits);
    for (unsigned i = 0; i < 3; open &= ~copies[i++]) {
        if (!(open & copies[i]))
            continue;
        input_bits(analysis, inputs + i, &source);
        for (unsigned at = 0; at < 32; at++)
            bits.at[at] ^=
                (bits.at[at] ^ source.at[at]) & -(uint32_t) !(~(open & copies[i]) & position_masks[at]);
    }
    *add_provenance(tracer, id, sources_of_inputs(tracer, operation)) = bits;
}

static void trace_permutation(const Tracer *tracer, const Operation *operation, ValueId id) {
    Bits bits, in[2];
    for (unsigned i = 0; i < 2; i++)
        input_bits(tracer->analysis, &operation->inputs[i], &in[i]);
    for (unsigned at = 0, picks = operation->control; at < 32; at += 8, picks >>= 4) {
        const Bit *byte = &in[picks >> 2 & 1].at[(size_t)(picks & 3) * 8];
        memcpy(bits.at + at, byte, 8 * sizeof(Bit));
        for (unsigned i = 0; picks & 8 && i < 8; i++)
            bits.at[at + i] = byte[7];
    }
    record(tracer, id, &bits, sources_of_inputs(tracer, operation));
}

static Known common_known(Known a, Known b) {
    return (Known){a.zeros & b.zeros, a.ones & b.ones};
}

// The bits where the two differ become those of `id` itself.
static void keep_common(ValueId id, Bits *bits, const Bits *other) {
    for (unsigned at = 0; at < 32; at++)
        bits->at[at] = bits->at[at] == other->at[at] ? bits->at[at] : 32 * id + at;
}

static void trace_selection(const Tracer *tracer, const Operation *operation, ValueId id) {
    Analysis *analysis = tracer->analysis;
    const Input *a = operation->inputs, *b = a + 1;
    analysis->known[id] = common_known(known_of_field(analysis, a), known_of_field(analysis, b));
    if (!(shared_positions(tracer, a, b) & ~known_mask(analysis->known[id])))
        return;
    Bits *bits = add_provenance(tracer, id, sources_of(tracer, a->value)), other;
    input_bits(analysis, a, bits);
    input_bits(analysis, b, &other);
    keep_common(id, bits, &other);
}

static void trace_opaque(const Tracer *tracer, const Operation *operation, ValueId id) {
    tracer->analysis->known[id] = (Known){~(uint32_t)low_mask(operation->result_width), 0};
    if (!operation->result_signed)
        return;
    Bits bits;
    for (unsigned at = 0; at < 32; at++)
        bits.at[at] = 32 * id + MIN(at, operation->result_width - 1U);
    record(tracer, id, &bits, 0);
}

static void trace_result(const Tracer *tracer, const Operation *operation, ValueId id) {
    switch (operation->kind) {
    case OPERATION_SUM:
    case OPERATION_PRODUCT:
        trace_sum(tracer, operation, id);
        break;
    case OPERATION_LOGIC:
        trace_logic(tracer, operation, id);
        break;
    case OPERATION_PERMUTE:
        trace_permutation(tracer, operation, id);
        break;
    case OPERATION_SELECT:
        trace_selection(tracer, operation, id);
        break;
    case OPERATION_MINIMUM:
    case OPERATION_MAXIMUM:
        tracer->analysis->known[id] = extreme_known(tracer->analysis, operation);
        break;
    case OPERATION_PAIR:
        trace_copy(tracer, &operation->inputs[value_of(tracer->analysis, id)->part], id);
        break;
    case OPERATION_OTHER:
        trace_opaque(tracer, operation, id);
        break;
    default:
        tracer->analysis->known[id] = (Known){0};
    }
}

static inline void trace_merge(const Tracer *tracer, ValueId id) {
    Analysis *analysis = tracer->analysis;
    ValueId previous = value_of(analysis, id)->previous;
    analysis->known[id] = common_known(analysis->known[id - 1], analysis->known[previous]);
    uint64_t sources = sources_of(tracer, id - 1) & sources_of(tracer, previous);
    if (!sources)
        return;
    Bits bits, other;
    bits_of(analysis, id - 1, &bits);
    bits_of(analysis, previous, &other);
    keep_common(id, &bits, &other);
    record(tracer, id, &bits, sources);
}

// The summary that holds given the constants found so far.
static const Summary *current_summary(const Tracer *tracer, int32_t index, const Read *reads) {
    Analysis *analysis = tracer->analysis;
    const Summary *summary = analysis->summaries[index];
    // This also looks at some of the next instruction's reads, which costs less than counting.
    bool may_read_constant = !summary->is_usual;
    for (unsigned i = 0; i < USUAL_READS; i++)
        may_read_constant |= tracer->is_constant[reads[i].value];
    if (may_read_constant && summary->flags & SUMMARY_USES_CONSTANTS &&
        reads_marked(&analysis->values, index, tracer->is_constant))
        summary = analysis->summaries[index] =
            summary_with_constants(analysis->arena, &analysis->values, analysis->known, index);
    return summary;
}

static inline void name_inputs(const Summary *summary, const Read *reads, unsigned count,
                               Operation *operation) {
    for (unsigned i = 0; i < count; i++)
        operation->inputs[i].value = summary->operation.inputs[i].value |
                                     (reads[summary->reads[i]].value & (ValueId)summary->is_read[i]);
}

static void trace_instruction(const Tracer *tracer, int32_t index, Operation *operation) {
    const Values *values = &tracer->analysis->values;
    const Read *reads = reads_of(values, index);
    const Summary *summary = current_summary(tracer, index, reads);
    *operation = summary->operation;
    tracer->analysis->operations[index] = operation;
    ValueId result = register_result(values, index);
    if (summary->is_copy && result) {
        name_inputs(summary, reads, 1, operation);
        trace_copy(tracer, operation->inputs, result);
    } else {
        name_inputs(summary, reads, MAX_INPUTS, operation);
        if (!result)
            return;
        trace_result(tracer, operation, result);
    }
    note_constant(tracer, result);
    for (ValueId id = result + 1; id < values->first_result[index + 1]; id++) {
        const Value *value = &values->all.items[id];
        if (value->is_read)
            trace_merge(tracer, id);
        else if (value->kind == VALUE_RESULT && operation->kind == OPERATION_PAIR)
            trace_copy(tracer, &operation->inputs[value->part], id);
        note_constant(tracer, id);
    }
}

static void trace_phi_bits(const Tracer *tracer, ValueId phi, uint64_t sources) {
    const Analysis *analysis = tracer->analysis;
    Bits bits, other;
    bits_of(analysis, phi_input(&analysis->values, phi, 0), &bits);
    for (size_t i = 1, count = phi_input_count(&analysis->values, phi); i < count; i++) {
        bits_of(analysis, phi_input(&analysis->values, phi, i), &other);
        keep_common(phi, &bits, &other);
    }
    record(tracer, phi, &bits, sources);
}

// Returns the filter of what all the inputs may copy.
static inline uint64_t trace_phi(const Tracer *tracer, PhiInputs inputs, ValueId phi) {
    const Values *values = &tracer->analysis->values;
    Known *known = tracer->analysis->known;
    int slot = values->slot_of[values->all.items[phi].location];
    Known common = common_known(known[inputs.first[slot]], known[inputs.second[slot]]);
    uint64_t sources = sources_of(tracer, inputs.first[slot]) & sources_of(tracer, inputs.second[slot]);
    for (size_t i = 2; i < inputs.count && sources | known_mask(common); i++) {
        ValueId input = phi_input(values, phi, i);
        common = common_known(common, known[input]);
        sources &= sources_of(tracer, input);
    }
    known[phi] = common;
    note_constant(tracer, phi);
    return sources;
}

static void trace_phis(const Tracer *tracer, int32_t block) {
    const Values *values = &tracer->analysis->values;
    PhiInputs inputs = phi_inputs_of(values, block);
    EACH_READ_PHI (phi, values, block) {
        if (values->all.items[*phi].location >= LOCATION_PREDICATE)
            break;
        uint64_t sources = trace_phi(tracer, inputs, *phi);
        // Around a loop a value names a different computation each time, so only constant bits are kept
        // there.
        if (sources && !values->heads_cycle[block])
            trace_phi_bits(tracer, *phi, sources);
    }
}

static void trace_blocks(const Tracer *tracer, const uint32_t *traced_before) {
    const Values *values = &tracer->analysis->values;
    const int32_t *traced = tracer->analysis->traced.items;
    int32_t *walked = tracer->analysis->walked.items;
    size_t count = 0;
    VEC_EACH (number, &values->cfg->order) {
        const Block *block = &values->cfg->blocks.items[*number];
        if (values->first_read_phi[*number] < values->first_read_phi[*number + 1])
            trace_phis(tracer, *number);
        for (uint32_t at = traced_before[block->first], end = traced_before[block->end]; at < end;
             at++, count++)
            trace_instruction(tracer, walked[count] = traced[at], tracer->operations + count);
    }
    tracer->analysis->walked.count = count;
}

static bool loops_clear_high_bits(const Tracer *tracer) {
    const Values *values = &tracer->analysis->values;
    for (int32_t block = 0; block < (int32_t)values->cfg->blocks.count; block++) {
        if (!values->heads_cycle[block])
            continue;
        EACH_READ_PHI (phi, values, block) {
            trace_phi(tracer, phi_inputs_of(values, block), *phi);
            if (tracer->analysis->known[*phi].zeros >> 31)
                return true;
        }
    }
    return false;
}

void find_provenance(Analysis *analysis, const uint32_t *traced_before) {
    size_t count = analysis->values.all.count, traced_count = analysis->traced.count;
    analysis->walked = (Indices){NEW_RAW(analysis->arena, int32_t, traced_count), 0, traced_count};
    analysis->known = NEW(analysis->arena, Known, count);
    analysis->provenance = NEW(analysis->arena, const Bits *, count);
    Tracer tracer = {analysis, NEW(analysis->arena, uint64_t, count), NEW(analysis->arena, bool, count),
                     NEW_RAW(analysis->arena, Operation, traced_count)};
    trace_blocks(&tracer, traced_before);
    // That assumed nothing of what loops carry. If their ends turn out to clear high bits, go once more.
    if (!loops_clear_high_bits(&tracer))
        return;
    memset((void *)analysis->provenance, 0, count * sizeof *analysis->provenance);
    memset(tracer.sources, 0, count * sizeof *tracer.sources);
    VEC_EACH (index, &analysis->traced)
        analysis->summaries[*index] = summary_of(analysis->kernel, *index);
    trace_blocks(&tracer, traced_before);
}
