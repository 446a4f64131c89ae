#include "rewriter/passes/sweep.h"

#include "encoder/encode.h"
#include "rewriter/census.h"

typedef enum { UNASKED, UNDISTURBED, DISTURBED } Disturbance;

// Whether a value is disturbed, and the next of its inputs to ask that of.
typedef struct Question {
    ValueId id;
    uint32_t input;
} Question;

#define EACH_USE(at, sweep, id)                                                                              \
    for (uint32_t at = (sweep)->uses.last[id]; at; (at) = (sweep)->uses.before[(at)-1])

static Read *read_at(const Sweep *sweep, uint32_t use) {
    return &sweep->values->reads.items[use - 1];
}

static void set_gone(Sweep *sweep, int32_t index, bool gone) {
    EACH_RESULT (id, sweep->values, index)
        sweep->values->all.items[id].gone = gone;
}

void disturb_results(Sweep *sweep, int32_t index) {
    EACH_RESULT (id, sweep->values, index)
        sweep->disturbance[id] = DISTURBED;
}

static void delete_instruction(Sweep *sweep, int32_t index) {
    edit_delete(&sweep->edit, index);
    EACH_RESULT (id, sweep->values, index)
        delete_value(sweep->edit.arena, sweep->values, id);
    disturb_results(sweep, index);
}

static ReadLists list_uses(Rewriter *rewriter, const Analysis *analysis) {
    const bool *needed = analysis->needed, *end = needed + rewriter->kernel->code.count;
    if (!memchr(needed, false, (size_t)(end - needed)))
        return list_all_reads(rewriter);
    ReadLists uses = empty_read_lists(rewriter->scratch, &analysis->values);
    for (const bool *first = needed, *dead = NULL; dead != end; first = dead + (dead != end)) {
        dead = memchr(first, false, (size_t)(end - first));
        dead = dead ? dead : end;
        link_reads(&analysis->values, (int32_t)(first - needed), (int32_t)(dead - needed), uses);
    }
    return uses;
}

Sweep sweep_begin(Rewriter *rewriter, Analysis *analysis) {
    Arena *arena = rewriter->scratch;
    Values *values = &analysis->values;
    const Cfg *cfg = &analysis->cfg;
    size_t count = rewriter->kernel->code.count;
    Sweep sweep = {analysis,
                   values,
                   edit_begin(arena, rewriter->kernel),
                   list_uses(rewriter, analysis),
                   rank_blocks(arena, cfg),
                   .disturbance = NEW(arena, uint8_t, values->all.count),
                   NEW(arena, bool, values->all.count),
                   NEW(arena, bool, count)};
    const bool *needed = analysis->needed, *end = needed + count;
    for (const bool *dead = needed; (dead = memchr(dead, false, (size_t)(end - dead))); dead++)
        if (is_reachable(cfg, (int32_t)(dead - needed)))
            delete_instruction(&sweep, (int32_t)(dead - needed));
    return sweep;
}

static bool is_visited(const Sweep *sweep, int32_t index) {
    return position_of(sweep, index) <= sweep->position;
}

// UNASKED when it is as disturbed as its inputs.
static Disturbance own_disturbance(const Sweep *sweep, ValueId id) {
    const Value *value = value_of(sweep->analysis, id);
    if (value->kind == VALUE_ENTRY)
        return UNDISTURBED;
    if (value->kind == VALUE_MERGE)
        return DISTURBED;
    // What a load's type says of its bits holds whatever became of its address.
    if (value->kind == VALUE_RESULT)
        return sweep->analysis->operations[value->site]->kind == OPERATION_OTHER ? UNDISTURBED
               : sweep->input_disturbed[value->site]                             ? DISTURBED
                                                                                 : UNASKED;
    if (sweep->values->heads_cycle[value->site])
        return DISTURBED; // what a loop brings back has yet to be edited
    return sweep->analysis->demanded[id] ? UNASKED : DISTURBED;
}

static bool take_input(const Values *values, Question *question, ValueId *input) {
    const Value *value = &values->all.items[question->id];
    uint32_t number = question->input++;
    bool is_phi = value->kind == VALUE_PHI;
    if (number == (is_phi ? phi_input_count(values, question->id)
                          : values->first_read[value->site + 1] - values->first_read[value->site]))
        return false;
    *input = is_phi ? phi_input(values, question->id, number) : reads_of(values, value->site)[number].value;
    return true;
}

// Edits behind the walk disturb only values whose readers they delete, so the answer does not depend on when
// it is asked for.
static bool is_disturbed(Sweep *sweep, ValueId id) {
    const Value *value = value_of(sweep->analysis, id);
    if (value->kind == VALUE_PHI && sweep->rank[value->site] > sweep->position >> 32)
        return true; // until the walk has passed it, a value may yet be edited
    uint8_t *disturbance = sweep->disturbance;
    for (;;) {
        if (!disturbance[id] && !(disturbance[id] = own_disturbance(sweep, id)))
            VEC_PUSH(sweep->edit.arena, &sweep->questions, (Question){id, 0});
        if (disturbance[id] == DISTURBED)
            break;
        while (sweep->questions.count &&
               !take_input(sweep->values, &sweep->questions.items[sweep->questions.count - 1], &id))
            disturbance[sweep->questions.items[--sweep->questions.count].id] = UNDISTURBED;
        if (!sweep->questions.count)
            return false;
    }
    while (sweep->questions.count)
        disturbance[sweep->questions.items[--sweep->questions.count].id] = DISTURBED;
    return true;
}

void make_holder(Sweep *sweep, ValueId id, Holder *holder) {
    uint32_t demanded = sweep->analysis->demanded[id];
    holder->value = id;
    holder->reg = value_of(sweep->analysis, id)->location;
    holder->trusted = demanded == UINT32_MAX || is_disturbed(sweep, id) ? demanded : UINT32_MAX;
    bits_of(sweep->analysis, id, &holder->bits);
}

static uint32_t agreeing_bits(const Analysis *analysis, ValueId a, ValueId b) {
    Bits own[2];
    const Bits *of_a = analysis->provenance[a], *of_b = analysis->provenance[b];
    if (!of_a)
        bits_of(analysis, a, &own[0]);
    if (!of_b)
        bits_of(analysis, b, &own[1]);
    return bits_agree(of_a ? of_a : &own[0], of_b ? of_b : &own[1]);
}

bool stands_in_for(Sweep *sweep, ValueId holder, ValueId id) {
    const Analysis *analysis = sweep->analysis;
    uint32_t demanded = analysis->demanded[id];
    return !(demanded & ~agreeing_bits(analysis, holder, id)) &&
           (!(demanded & ~analysis->demanded[holder]) || !is_disturbed(sweep, holder));
}

bool is_exact_copy(Sweep *sweep, ValueId holder, ValueId id) {
    return agreeing_bits(sweep->analysis, holder, id) == UINT32_MAX && !is_disturbed(sweep, id) &&
           (sweep->analysis->demanded[holder] == UINT32_MAX || !is_disturbed(sweep, holder));
}

bool is_read_later(const Sweep *sweep, ValueId id, int32_t index) {
    const int32_t *block_of = sweep->values->cfg->block_of;
    unsigned budget = MAX_CHAIN; // the list starts with the last reads, and a miss only costs time
    for (uint32_t use = sweep->uses.last[id]; use && budget--; use = sweep->uses.before[use - 1])
        if (read_at(sweep, use)->instruction > index &&
            block_of[read_at(sweep, use)->instruction] == block_of[index])
            return true;
    return false;
}

static bool in_chain(const Chain *chain, int32_t index) {
    for (unsigned i = 0; i < chain->count; i++)
        if (chain->members[i] == index)
            return true;
    return false;
}

static bool feeds_only(const Sweep *sweep, int32_t index, const Chain *chain, ValueId kept,
                       ValueId also_kept) {
    if (sweep->analysis->fixed[index] || sweep->edit.deleted[index])
        return false;
    EACH_RESULT (id, sweep->values, index) {
        if (id == kept || id == also_kept || !has_readers_in_sight(sweep, id))
            return false;
        EACH_USE (use, sweep, id) {
            int32_t reader = read_at(sweep, use)->instruction;
            if (!sweep->edit.deleted[reader] && !in_chain(chain, reader))
                return false;
        }
    }
    return true;
}

// False for most reads that cannot add to a chain, and without a branch.
static inline bool may_add_to_chain(const Sweep *sweep, const Read *read, ValueId kept) {
    bool is_result = value_of(sweep->analysis, read->value)->kind == VALUE_RESULT,
         is_in_sight = has_readers_in_sight(sweep, read->value);
    return is_result & is_in_sight & (read->value != kept) & is_register(read->location);
}

Chain find_chain(const Sweep *sweep, int32_t index, ValueId kept, ValueId also_kept) {
    Chain chain = {{index}, 1};
    for (unsigned member = 0; member < chain.count; member++)
        EACH_READ (read, sweep->values, chain.members[member]) {
            int32_t site = value_of(sweep->analysis, read->value)->site;
            if (may_add_to_chain(sweep, read, kept) && chain.count < MAX_CHAIN && !in_chain(&chain, site) &&
                feeds_only(sweep, site, &chain, kept, also_kept))
                chain.members[chain.count++] = site;
        }
    return chain;
}

bool has_chain(const Sweep *sweep, int32_t index) {
    EACH_READ (read, sweep->values, index) {
        uint32_t use = sweep->uses.last[read->value];
        int32_t last_reader = use ? read_at(sweep, use)->instruction : index;
        if (may_add_to_chain(sweep, read, 0) & ((last_reader == index) | sweep->edit.deleted[last_reader]) &&
            feeds_only(sweep, value_of(sweep->analysis, read->value)->site, &(Chain){{index}, 1}, 0, 0))
            return true;
    }
    return false;
}

void set_chain_gone(Sweep *sweep, const Chain *chain, unsigned first, bool gone) {
    for (unsigned i = first; i < chain->count; i++)
        set_gone(sweep, chain->members[i], gone);
}

void delete_chain(Sweep *sweep, const Chain *chain, unsigned first) {
    for (unsigned i = first; i < chain->count; i++)
        delete_instruction(sweep, chain->members[i]);
}

static bool may_change_operand(const Sweep *sweep, const Read *read) {
    const Instruction *reader = &sweep->analysis->kernel->code.items[read->instruction];
    return read->operand < MAX_OPERANDS && !(reader->marks & (INSTRUCTION_PINNED | INSTRUCTION_RELOCATED)) &&
           !crosses_lanes(reader) && reader->form->unit != UNIT_FLOW &&
           !is_visited(sweep, read->instruction) && !is_tied_to_result(reader, read->operand) &&
           (reader->operands[read->operand].kind != OPERAND_REGISTER ||
            !(reader->operands[read->operand].flags & OPERAND_WRITTEN));
}

static bool fits_tuple(unsigned base, unsigned width) {
    return !(base & odd_tuple_bits(width)) && base + width <= RZ;
}

// A tuple can be read elsewhere only if all its parts are there, in order.
static bool tuple_is_at(Sweep *sweep, const Read *read, unsigned base, unsigned width) {
    for (unsigned part = 0; part < width; part++) {
        ValueId mine = read[(int)part - read->part].value,
                there = value_before(sweep->values, read->instruction, base + part);
        const Value *value = value_of(sweep->analysis, there);
        bool is_written = value->kind == VALUE_RESULT || value->kind == VALUE_MERGE;
        if (!can_hold(sweep, there) || (is_written && !is_visited(sweep, value->site)) ||
            !stands_in_for(sweep, there, mine))
            return false;
    }
    return true;
}

static unsigned operand_width(const Sweep *sweep, const Read *read) {
    return sweep->analysis->kernel->code.items[read->instruction].operands[read->operand].width;
}

// Other parts of a tuple stay in their old lists, where the changed `value` tells that they have left.
static void move_read(Sweep *sweep, Read *read, ValueId to) {
    Analysis *analysis = sweep->analysis;
    analysis->demanded[to] |= analysis->demanded[read->value];
    sweep->held[to] = true;
    read->value = to;
    read->location = value_of(analysis, to)->location;
}

static void redirect(Sweep *sweep, Read *read, unsigned base) {
    Kernel *kernel = sweep->analysis->kernel;
    Instruction reader = kernel->code.items[read->instruction];
    Parts parts;
    own_parts(&reader, &parts)->operands[read->operand].reg = (uint8_t)base;
    Read *first = read - read->part;
    for (unsigned part = 0, width = operand_width(sweep, read); part < width; part++)
        move_read(sweep, first + part, value_before(sweep->values, first->instruction, base + part));
    // A register that does not fit its field makes the layout fail, and the kernel is left alone.
    (void)reselect_form(kernel->arch, &parts, &reader);
    edit_replace(&sweep->edit, first->instruction, &reader);
}

static bool is_current_use(const Sweep *sweep, const Read *read, ValueId id) {
    return read->value == id && !sweep->edit.deleted[read->instruction];
}

bool can_forward_holder(Sweep *sweep, ValueId result, ValueId holder) {
    if (!has_readers_in_sight(sweep, result))
        return false;
    Location reg = value_of(sweep->analysis, holder)->location;
    EACH_USE (use, sweep, result) {
        const Read *read = read_at(sweep, use);
        if (!is_current_use(sweep, read, result))
            continue;
        unsigned width = read->operand < MAX_OPERANDS ? operand_width(sweep, read) : 0;
        if ((width > 1 && (reg < read->part || !fits_tuple(reg - read->part, width))) ||
            value_before(sweep->values, read->instruction, reg) != holder ||
            !may_change_operand(sweep, read) ||
            (width > 1 && !tuple_is_at(sweep, read, reg - read->part, width)))
            return false;
    }
    return true;
}

void forward_holder(Sweep *sweep, ValueId result, ValueId holder, bool exact) {
    EACH_USE (use, sweep, result) {
        Read *read = read_at(sweep, use);
        if (!is_current_use(sweep, read, result))
            continue;
        sweep->input_disturbed[read->instruction] |= !exact || operand_width(sweep, read) > 1;
        redirect(sweep, read, value_of(sweep->analysis, holder)->location - read->part);
    }
}

static bool put_constant(const Sweep *sweep, const Read *read, uint32_t constant, Parts *parts,
                         const Instruction *reader) {
    Operand *operand = &parts->operands[read->operand];
    MemoryAccess access;
    if (operand->width != 1)
        return false;
    if (operand->kind != OPERAND_REGISTER) {
        operand->reg = RZ;
        operand->value += constant;
        return describe_access(reader, &access) && access.space >= SPACE_SHARED && !operand->suffixes[0] &&
               (int32_t)operand->value >= 0;
    }
    if (!constant) {
        operand->reg = RZ;
        return true;
    }
    // Before sm_70 short immediates are extended in ways that differ between instructions.
    bool fits = sweep->analysis->kernel->arch->family == FAMILY_VOLTA || constant >> 19 == 0;
    bool is_plain = operand->flags == OPERAND_READ && !operand->suffixes[0];
    *operand = (Operand){.kind = OPERAND_INTEGER, .flags = OPERAND_READ, .value = constant};
    return fits && is_plain && sweep->analysis->operations[read->instruction]->kind != OPERATION_OTHER;
}

static bool reader_with_constant(const Sweep *sweep, int32_t index, ValueId id, uint32_t constant,
                                 Parts *parts, Instruction *reader) {
    const Values *values = sweep->values;
    *reader = values->kernel->code.items[index];
    own_parts(reader, parts);
    EACH_READ (read, values, index)
        if (read->value == id &&
            !(may_change_operand(sweep, read) && put_constant(sweep, read, constant, parts, reader)))
            return false;
    return reselect_form(values->kernel->arch, parts, reader);
}

bool forward_constant(Sweep *sweep, ValueId result, uint32_t constant, bool exact) {
    if (!has_readers_in_sight(sweep, result))
        return false;
    Instruction reader;
    Parts parts;
    EACH_USE (use, sweep, result)
        if (is_current_use(sweep, read_at(sweep, use), result) &&
            !reader_with_constant(sweep, read_at(sweep, use)->instruction, result, constant, &parts, &reader))
            return false;
    EACH_USE (use, sweep, result) {
        int32_t index = read_at(sweep, use)->instruction;
        if (!is_current_use(sweep, read_at(sweep, use), result))
            continue;
        reader_with_constant(sweep, index, result, constant, &parts, &reader);
        edit_replace(&sweep->edit, index, &reader);
        sweep->input_disturbed[index] |= !exact;
        EACH_READ (read, sweep->values, index)
            if (read->value == result)
                read->value = 0;
    }
    return true;
}
