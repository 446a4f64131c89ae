// Provenance: each bit of a value is 0, 1, or a copy of a bit of an earlier definition.
#include "rewriter/analysis/known.h"

// With a table in place of shifts, the compiler turns the loops over 32 bits into vector code.
#define FOUR_MASKS(at) 1U << (at), 2U << (at), 4U << (at), 8U << (at)
static const uint32_t position_masks[32] = {FOUR_MASKS(0),  FOUR_MASKS(4),  FOUR_MASKS(8),  FOUR_MASKS(12),
                                            FOUR_MASKS(16), FOUR_MASKS(20), FOUR_MASKS(24), FOUR_MASKS(28)};

static void own_bits(ValueId id, Known known, Bits *bits) {
    if (!known_mask(known)) {
        for (unsigned at = 0; at < 32; at++)
            bits->at[at] = 32 * id + at;
        return;
    }
    for (unsigned at = 0; at < 32; at++)
        bits->at[at] = (-(uint32_t) !(known_mask(known) & position_masks[at]) & (32 * id + at)) |
                       !!(known.ones & position_masks[at]);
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
    const Bits *bits = id && !is_bank_word(id) ? analysis->provenance[id] : NULL;
    if (!bits)
        return id;
    ValueId root = bits->at[__builtin_ctz(~known_mask(analysis->known[id]))] / 32;
    Bits whole;
    bits_of(analysis, root, &whole);
    return bits_agree(bits, &whole) == UINT32_MAX ? root : id;
}

void input_bits(const Analysis *analysis, const Input *input, Bits *bits) {
    if (input->is_constant) {
        own_bits(0, known_of_input(analysis, input), bits);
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

static void record(Analysis *analysis, ValueId id, const Bits *bits) {
    Known known = {0};
    uint32_t own = 0;
    for (unsigned at = 0; at < 32; at++) {
        known.zeros |= -(uint32_t)(bits->at[at] == BIT_ZERO) & position_masks[at];
        known.ones |= -(uint32_t)(bits->at[at] == BIT_ONE) & position_masks[at];
        own |= -(uint32_t)(bits->at[at] == 32 * id + at) & position_masks[at];
    }
    bool copies = ~(known_mask(known) | own);
    analysis->known[id] = known;
    analysis->provenance[id] = copies ? arena_copy(analysis->arena, bits, sizeof *bits) : NULL;
}

static void join_terms(const Analysis *analysis, const Operation *operation, Bits *bits) {
    *bits = (Bits){0};
    for (const Input *input = operation->inputs; input < operation->inputs + operation->input_count;
         input++) {
        Bits term;
        input_bits(analysis, input, &term);
        for (unsigned at = 0; at < 32; at++)
            bits->at[at] |= term.at[at];
    }
}

// Rows of the truth table that the three bits allow are those where equal origins have equal values.
static Bit logic_bit(uint32_t table, const Bit inputs[3], Bit own) {
    static const uint8_t rows_where_set[3] = {0xf0, 0xcc, 0xaa};
    unsigned rows = 0xff;
    for (unsigned i = 0; i < 3; i++) {
        if (inputs[i] <= BIT_ONE)
            rows &= inputs[i] ? rows_where_set[i] : ~rows_where_set[i];
        if (inputs[i] == inputs[(i + 1) % 3])
            rows &= ~(rows_where_set[i] ^ rows_where_set[(i + 1) % 3]);
    }
    if (!(table & rows) || !(~table & rows))
        return table & rows ? BIT_ONE : BIT_ZERO;
    for (unsigned i = 0; i < 3; i++)
        if (!((table ^ rows_where_set[i]) & rows))
            return inputs[i];
    return own;
}

// With one input that is not constant, each bit is that input's, its complement or a constant.
static bool mask_input(const Analysis *analysis, const Operation *operation, ValueId id, Bits *bits) {
    const Input *in = operation->inputs;
    if (in[0].is_constant + in[1].is_constant + in[2].is_constant != 2)
        return false;
    unsigned variable = !in[0].is_constant ? 0 : !in[1].is_constant ? 1 : 2;
    uint32_t numbers[MAX_INPUTS] = {in[0].constant, in[1].constant, in[2].constant};
    Known known = known_of_input(analysis, in + variable);
    numbers[variable] = known.ones;
    uint32_t when_clear = apply_operation(operation, numbers);
    numbers[variable] = ~known.zeros;
    uint32_t when_set = apply_operation(operation, numbers);
    Bits source;
    input_bits(analysis, in + variable, &source);
    own_bits(id, (Known){~when_clear & ~when_set, when_clear & when_set}, bits);
    for (unsigned at = 0; at < 32; at++)
        bits->at[at] = ~when_clear & when_set & position_masks[at] ? source.at[at] : bits->at[at];
    return true;
}

static void combine_inputs(const Analysis *analysis, const Operation *operation, ValueId id, Bits *bits) {
    if (operation->kind == OPERATION_LOGIC && mask_input(analysis, operation, id, bits))
        return;
    Bits in[3];
    for (unsigned i = 0; i < (operation->kind == OPERATION_LOGIC ? 3U : 2U); i++)
        input_bits(analysis, &operation->inputs[i], &in[i]);
    for (unsigned at = 0; at < 32; at++) {
        Bit own = 32 * id + at;
        unsigned pick = operation->control >> at / 8 * 4;
        if (operation->kind == OPERATION_LOGIC)
            bits->at[at] =
                logic_bit(operation->control, (Bit[]){in[0].at[at], in[1].at[at], in[2].at[at]}, own);
        else if (operation->kind == OPERATION_PERMUTE)
            bits->at[at] = in[pick >> 2 & 1].at[(pick & 3) * 8 + (pick & 8 ? 7 : at % 8)];
        else
            bits->at[at] = in[0].at[at] == in[1].at[at] ? in[0].at[at] : own;
    }
}

// Returns whether it gave `bits`; otherwise it gives `known`.
static bool evaluate(const Analysis *analysis, const Operation *operation, ValueId id, Known *known,
                     Bits *bits) {
    switch (operation->kind) {
    case OPERATION_SUM:
    case OPERATION_PRODUCT: {
        bool is_joined;
        *known = sum_known(analysis, operation, &is_joined);
        if (!is_joined || known_mask(*known) == UINT32_MAX)
            return false;
        join_terms(analysis, operation, bits);
        return true;
    }
    case OPERATION_MINIMUM:
    case OPERATION_MAXIMUM:
        *known = extreme_known(analysis, operation);
        return false;
    case OPERATION_HIGH_PRODUCT:
    case OPERATION_HIGH_SUM:
    case OPERATION_MERGED_PRODUCT:
        return false;
    case OPERATION_OTHER:
        *known = (Known){operation->result_signed ? 0 : ~(uint32_t)low_mask(operation->result_width), 0};
        for (unsigned at = 0; operation->result_signed && at < 32; at++)
            bits->at[at] = 32 * id + MIN(at, operation->result_width - 1U);
        return operation->result_signed;
    default:
        combine_inputs(analysis, operation, id, bits);
        return true;
    }
}

// A move, a shift or an extension.
static void trace_copy(Analysis *analysis, const Input *input, ValueId id) {
    analysis->known[id] = known_of_input(analysis, input);
    if (known_mask(analysis->known[id]) == UINT32_MAX)
        return;
    if (is_whole(input) && !is_bank_word(input->value) && analysis->provenance[input->value]) {
        analysis->provenance[id] = analysis->provenance[input->value];
        return;
    }
    Bits *bits = NEW_RAW(analysis->arena, Bits, 1);
    input_bits(analysis, input, bits);
    analysis->provenance[id] = bits;
}

static void trace_result(Analysis *analysis, const Operation *operation, ValueId id) {
    if (operation->kind == OPERATION_SUM && operation->input_count == 1 && operation->result_width == 32 &&
        !operation->inputs[0].negated) {
        trace_copy(analysis, operation->inputs, id);
        return;
    }
    Known known = {0};
    Bits bits;
    unsigned described = operation->kind == OPERATION_OTHER ? 32 : operation->result_width;
    if (evaluate(analysis, operation, id, &known, &bits)) {
        for (unsigned at = described; at < 32; at++)
            bits.at[at] = 32 * id + at;
        record(analysis, id, &bits);
    } else {
        analysis->known[id] = (Known){known.zeros & low_mask(described), known.ones & low_mask(described)};
    }
}

// Keeps what `id` and `other` have in common.
static void meet(Analysis *analysis, ValueId id, ValueId first, ValueId other) {
    Known a = analysis->known[first], b = analysis->known[other];
    if (first != other && !analysis->provenance[first] && !analysis->provenance[other]) {
        analysis->known[id] = (Known){a.zeros & b.zeros, a.ones & b.ones};
        analysis->provenance[id] = NULL;
        return;
    }
    Bits bits, more;
    bits_of(analysis, first, &bits);
    bits_of(analysis, other, &more);
    for (unsigned at = 0; at < 32; at++)
        bits.at[at] = bits.at[at] == more.at[at] ? bits.at[at] : 32 * id + at;
    record(analysis, id, &bits);
}

static void trace_instruction(Analysis *analysis, int32_t index) {
    const Values *values = &analysis->values;
    Operation *operation = &analysis->operations[index];
    describe_operation(values, analysis->known, index, operation);
    ValueId result = register_result(values, index);
    for (ValueId id = result; id && id < values->first_result[index + 1]; id++) {
        const Value *value = value_of(analysis, id);
        if (value->kind == VALUE_MERGE && !value->is_read)
            continue;
        if (value->kind == VALUE_MERGE)
            meet(analysis, id, id - 1, value->previous);
        else if (operation->kind == OPERATION_PAIR)
            trace_copy(analysis, &operation->inputs[value->part], id);
        else if (id == result)
            trace_result(analysis, operation, id);
    }
}

// Around a loop a value names a different computation each time, so only constant bits are kept there.
static void trace_phi(Analysis *analysis, ValueId phi, bool in_cycle) {
    Known common = {UINT32_MAX, UINT32_MAX};
    ValueId first = 0;
    for (size_t i = 0, count = phi_input_count(&analysis->values, phi); i < count; i++) {
        ValueId input = phi_input(&analysis->values, phi, i);
        common =
            (Known){common.zeros & analysis->known[input].zeros, common.ones & analysis->known[input].ones};
        if (first && !in_cycle)
            meet(analysis, phi, first, input);
        first = first ? phi : input;
    }
    if (first != phi || in_cycle)
        analysis->known[phi] = common;
}

static bool heads_cycle(const Cfg *cfg, int32_t block, const bool *visited) {
    VEC_EACH (predecessor, &cfg->blocks.items[block].predecessors)
        if (!visited[*predecessor])
            return true;
    return false;
}

static void trace_blocks(Analysis *analysis, const bool *in_cycle) {
    const Values *values = &analysis->values;
    VEC_EACH (number, &analysis->cfg.order) {
        const Block *block = &analysis->cfg.blocks.items[*number];
        EACH_READ_PHI (phi, values, *number)
            if (value_of(analysis, *phi)->location < LOCATION_PREDICATE)
                trace_phi(analysis, *phi, in_cycle[*number]);
        for (int32_t index = block->first; index < block->end; index++)
            trace_instruction(analysis, index);
    }
}

void find_provenance(Analysis *analysis) {
    const Values *values = &analysis->values;
    const Cfg *cfg = &analysis->cfg;
    analysis->operations = NEW_RAW(analysis->arena, Operation, analysis->kernel->code.count);
    VEC_EACH (block, &cfg->blocks)
        if (!block->reachable)
            memset(analysis->operations + block->first, 0,
                   (size_t)(block->end - block->first) * sizeof(Operation));
    analysis->known = NEW(analysis->arena, Known, values->all.count);
    analysis->provenance = NEW(analysis->arena, const Bits *, values->all.count);
    bool *visited = NEW(analysis->arena, bool, cfg->blocks.count),
         *in_cycle = NEW(analysis->arena, bool, cfg->blocks.count);
    VEC_EACH (block, &cfg->order) {
        in_cycle[*block] = heads_cycle(cfg, *block, visited);
        visited[*block] = true;
    }
    trace_blocks(analysis, in_cycle);
    // That assumed nothing of what loops carry. If their ends turn out to clear high bits, go once more.
    bool learned = false;
    for (uint32_t i = 0; i < values->first_read_phi[cfg->blocks.count] && !learned; i++) {
        ValueId phi = values->read_phis[i];
        if (in_cycle[value_of(analysis, phi)->site]) {
            trace_phi(analysis, phi, true);
            learned = analysis->known[phi].zeros >> 31;
        }
    }
    if (!learned)
        return;
    memset((void *)analysis->provenance, 0, values->all.count * sizeof *analysis->provenance);
    trace_blocks(analysis, in_cycle);
}
