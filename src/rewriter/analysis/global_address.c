#include "rewriter/analysis/global_address.h"

#include "base/bits.h"
#include "rewriter/analysis/dependence.h"

// Values of `bits`: one that is still to be worked out, and one that no address depends on.
enum { UNSEEN = 0xff, UNWANTED = 0xfe };
enum { MAX_ROUNDS = 12, MAX_WITNESSES = 64 };

static Residue make(ValueId root, unsigned bits, uint32_t offset) {
    bits = MIN(bits, (unsigned)ALIGNMENT_BITS);
    return (Residue){bits ? root : 0, (uint8_t)bits, (uint8_t)(offset & low_mask(bits))};
}

static Residue own_root(ValueId id) {
    return make(id, ALIGNMENT_BITS, 0);
}

static Residue from_known(Known known) {
    return make(0, (unsigned)__builtin_ctz(~known_mask(known) | WIDEST_ACCESS), known.ones);
}

static Residue add(Residue a, Residue b) {
    return make(a.root | b.root, a.root && b.root ? 0 : MIN(a.bits, b.bits), a.offset + b.offset);
}

static Residue shifted(Residue residue, unsigned count) {
    if (!count)
        return residue;
    return residue.root ? make(0, count, 0)
                        : make(0, residue.bits + count, (uint32_t)residue.offset << count);
}

static Residue residue_of(const Alignments *alignments, ValueId id) {
    if (!id)
        return make(0, ALIGNMENT_BITS, 0);
    return is_bank_word(id) || alignments->residues[id].bits > ALIGNMENT_BITS ? own_root(id)
                                                                              : alignments->residues[id];
}

static Residue residue_of_input(const Alignments *alignments, const Input *input) {
    if (input->is_constant)
        return make(0, ALIGNMENT_BITS, input->constant);
    if (input->from || input->width < ALIGNMENT_BITS)
        return make(0, input->shift, 0);
    Residue residue = shifted(residue_of(alignments, input->value), input->shift);
    return input->negated ? make(0, residue.root ? 0 : residue.bits, -(uint32_t)residue.offset) : residue;
}

static unsigned trailing_zeros(Residue residue) {
    return residue.root ? 0 : (unsigned)__builtin_ctz(residue.offset | 1U << residue.bits);
}

static Residue residue_of_result(const Alignments *alignments, ValueId id) {
    const Operation *operation = operation_of(alignments->analysis, id);
    Residue known = from_known(alignments->analysis->known[id]), sum = make(0, ALIGNMENT_BITS, 0);
    unsigned first = 0, end = operation ? operation->input_count : 0;
    if (!operation || operation->result_width < ALIGNMENT_BITS)
        return known;
    if (operation->kind == OPERATION_PAIR) {
        end = 1;
    } else if (operation->kind == OPERATION_PRODUCT) {
        sum = make(0,
                   trailing_zeros(residue_of_input(alignments, &operation->inputs[0])) +
                       trailing_zeros(residue_of_input(alignments, &operation->inputs[1])),
                   0);
        first = 2;
    } else if (operation->kind != OPERATION_SUM) {
        return known;
    }
    for (unsigned i = first; i < end; i++)
        sum = add(sum, residue_of_input(alignments, &operation->inputs[i]));
    return sum.bits > known.bits ? sum : known;
}

static Residue either(Residue a, Residue b) {
    if (a.bits == UNSEEN || b.bits == UNSEEN)
        return a.bits == UNSEEN ? b : a;
    unsigned agreeing = (unsigned)__builtin_ctz((a.offset ^ b.offset) | 1U << MIN(a.bits, b.bits));
    return make(a.root, a.root == b.root ? agreeing : 0, a.offset);
}

// A phi starts from the inputs that were seen and only ever loses bits, so the rounds come to an end.
static bool update(Alignments *alignments, ValueId id) {
    const Value *value = value_of(alignments->analysis, id);
    const Values *values = &alignments->analysis->values;
    Residue *residues = alignments->residues, old = residues[id], next = old;
    if (value->kind == VALUE_RESULT)
        next = residue_of_result(alignments, id);
    else if (value->kind == VALUE_MERGE)
        next = either(residue_of(alignments, id - 1), residue_of(alignments, value->previous));
    else
        for (size_t i = 0; old.root != id && i < phi_input_count(values, id); i++)
            next = phi_input(values, id, i) ? either(next, residues[phi_input(values, id, i)]) : next;
    residues[id] = next = next.bits && next.bits != UNSEEN ? next : own_root(id);
    return next.root != old.root || next.bits != old.bits || next.offset != old.offset;
}

typedef struct {
    Alignments *alignments;
    uint32_t *rank;   // by block: its place in reverse post-order, or after all those
    uint64_t *wanted; // a set of values
    ValueList found;  // the same
    bool has_cycle;   // some are phis that a loop brings a value back to
} Sources;

static inline void want(Sources *sources, ValueId id) {
    Alignments *alignments = sources->alignments;
    if (is_bank_word(id) || alignments->residues[id].bits != UNWANTED)
        return;
    alignments->residues[id] = (Residue){.bits = UNSEEN};
    bits_add(sources->wanted, id);
    VEC_PUSH(alignments->analysis->arena, &sources->found, id);
}

static void want_inputs(Sources *sources, ValueId id) {
    const Analysis *analysis = sources->alignments->analysis;
    const Value *value = value_of(analysis, id);
    if (value->kind == VALUE_PHI) {
        sources->has_cycle |= analysis->values.heads_cycle[value->site];
        for (size_t i = 0, count = phi_input_count(&analysis->values, id); i < count; i++)
            want(sources, phi_input(&analysis->values, id, i));
    } else if (value->kind == VALUE_MERGE) {
        want(sources, id - 1);
        want(sources, value->previous);
    } else {
        const Operation *operation = operation_of(analysis, id);
        for (unsigned i = 0; operation && i < operation->input_count; i++)
            want(sources, operation->inputs[i].value);
    }
}

// Finds the values that the low words of addresses are summed from.
static void want_address_sources(Sources *sources, const Indices *impure) {
    const Values *values = &sources->alignments->analysis->values;
    VEC_EACH (index, impure)
        EACH_READ (read, values, *index)
            if (!read->part && read->operand < MAX_OPERANDS &&
                values->kernel->code.items[*index].operands[read->operand].kind == OPERAND_MEMORY)
                want(sources, read->value);
    for (size_t i = 0; i < sources->found.count; i++)
        want_inputs(sources, sources->found.items[i]);
}

// Twice the rank of its block, plus one unless it is a phi.
static uint32_t stage_of(const Sources *sources, ValueId id) {
    const Analysis *analysis = sources->alignments->analysis;
    const Value *value = value_of(analysis, id);
    return value->kind == VALUE_PHI ? 2 * sources->rank[value->site]
                                    : 2 * sources->rank[analysis->cfg.block_of[value->site]] + 1;
}

// Into the order in which they are computed, without those that never are.
static void sort_sources(Sources *sources) {
    const Analysis *analysis = sources->alignments->analysis;
    size_t stages = 2 * analysis->cfg.order.count + 2;
    uint32_t *next = NEW(analysis->arena, uint32_t, stages + 1);
    VEC_EACH (id, &sources->found)
        next[stage_of(sources, *id) + 1]++;
    for (size_t stage = 0; stage < stages; stage++)
        next[stage + 1] += next[stage];
    sources->found.count = next[stages - 2];
    EACH_BIT (id, sources->wanted, words_for_bits((unsigned)analysis->values.all.count))
        sources->found.items[next[stage_of(sources, id)]++] = id;
}

Residue address_residue(const Alignments *alignments, int32_t index, unsigned operand) {
    const Values *values = &alignments->analysis->values;
    const Operand *address = &values->kernel->code.items[index].operands[operand];
    unsigned scale = has_suffix(address, MOD_X4)    ? 2
                     : has_suffix(address, MOD_X8)  ? 3
                     : has_suffix(address, MOD_X16) ? 4
                                                    : 0;
    Residue residue = make(0, ALIGNMENT_BITS, address->value);
    if (address->reg != RZ)
        residue =
            add(residue, shifted(residue_of(alignments, value_before(values, index, address->reg)), scale));
    if (address->ureg != URZ)
        residue = add(residue,
                      residue_of(alignments, value_before(values, index, LOCATION_UNIFORM + address->ureg)));
    return residue;
}

// A witness later in the same block counts too: the kernel would trap before it left the block.
Residue proven_residue(const Alignments *alignments, int32_t index, Residue residue) {
    if (!residue.root)
        return residue;
    const Cfg *cfg = &alignments->analysis->cfg;
    Residue best = {0};
    VEC_EACH (witness, &alignments->witnesses)
        if (witness->root == residue.root && witness->known.bits > best.bits &&
            cfg_dominates(cfg, witness->block, cfg->block_of[index]))
            best = witness->known;
    return add(best, make(0, residue.bits, residue.offset));
}

// Among the accesses from `at` on that lie in the block.
static void find_witnesses(Alignments *alignments, int32_t number, const AlignedAccesses *aligned,
                           size_t at) {
    const Analysis *analysis = alignments->analysis;
    for (; at < aligned->count && analysis->cfg.block_of[aligned->items[at].index] == number &&
           alignments->witnesses.count < MAX_WITNESSES;
         at++) {
        AlignedAccess access = aligned->items[at];
        int32_t index = access.index;
        Residue address = address_residue(alignments, index, access.address);
        Residue root =
            make(0, MIN(address.bits, (unsigned)__builtin_ctz(access.bytes)), -(uint32_t)address.offset);
        if (address.root && root.bits > proven_residue(alignments, index, own_root(address.root)).bits)
            VEC_PUSH(analysis->arena, &alignments->witnesses, (Witness){root, address.root, number});
    }
}

static void find_residues(Alignments *alignments, const Indices *impure) {
    const Analysis *analysis = alignments->analysis;
    const Values *values = &analysis->values;
    memset(alignments->residues, UNWANTED, values->all.count * sizeof *alignments->residues);
    for (ValueId id = 0; id < entry_value(values->slot_count); id++)
        alignments->residues[id] = own_root(id);
    Sources sources = {alignments, rank_blocks(analysis->arena, &analysis->cfg),
                       .wanted = NEW(analysis->arena, uint64_t, words_for_bits((unsigned)values->all.count))};
    want_address_sources(&sources, impure);
    sort_sources(&sources);
    bool changed = true;
    for (int round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        VEC_EACH (id, &sources.found)
            changed |= update(alignments, *id) & sources.has_cycle;
    }
    for (ValueId id = 0; changed && id < values->all.count; id++)
        alignments->residues[id] = own_root(id);
}

void alignments_build(const Analysis *analysis, const Indices *impure, const AlignedAccesses *aligned,
                      Alignments *alignments) {
    *alignments = (Alignments){.analysis = analysis,
                               .residues = NEW_RAW(analysis->arena, Residue, analysis->values.all.count)};
    find_residues(alignments, impure);
    uint32_t *first = NEW(analysis->arena, uint32_t, analysis->cfg.blocks.count); // by block
    for (size_t at = aligned->count; at-- > 0;)
        first[analysis->cfg.block_of[aligned->items[at].index]] = (uint32_t)at;
    VEC_EACH (block, &analysis->cfg.order)
        find_witnesses(alignments, *block, aligned, first[*block]);
}
