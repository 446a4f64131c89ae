#include "rewriter/passes/sweep.h"

#include "encoder/encode.h"

#define EACH_USE(at, sweep, id) for (uint32_t at = (sweep)->first_use[id]; at; (at) = (sweep)->next_use[at])

static Read *read_at(const Sweep *sweep, uint32_t use) {
    return &sweep->values->reads.items[use - 1];
}

static void link_use(Sweep *sweep, uint32_t use) {
    ValueId id = read_at(sweep, use)->value;
    sweep->next_use[use] = sweep->first_use[id];
    sweep->first_use[id] = use;
}

static void set_gone(Sweep *sweep, int32_t index, bool gone) {
    EACH_RESULT (id, sweep->values, index)
        sweep->values->all.items[id].gone = gone;
}

static void delete_instruction(Sweep *sweep, int32_t index) {
    edit_delete(&sweep->edit, index);
    EACH_RESULT (id, sweep->values, index)
        sweep->values->all.items[id].gone = sweep->disturbed[id] = true;
}

Sweep sweep_begin(Rewriter *rewriter, Analysis *analysis) {
    Arena *arena = rewriter->scratch;
    Values *values = &analysis->values;
    size_t count = rewriter->kernel->code.count;
    Sweep sweep = {analysis,
                   values,
                   edit_begin(arena, rewriter->kernel),
                   NEW(arena, uint32_t, values->all.count),
                   NEW_RAW(arena, uint32_t, values->reads.count + 1),
                   NEW_RAW(arena, bool, values->all.count),
                   NEW(arena, bool, values->all.count),
                   NEW(arena, bool, count),
                   NEW(arena, bool, count)};
    // Until the walk has passed it, a value may yet be edited.
    memset(sweep.disturbed, true, values->all.count);
    memset(sweep.disturbed, false, values->first_result[0]);
    for (uint32_t use = 1, end = (uint32_t)values->reads.count; use <= end; use++)
        if (analysis->needed[read_at(&sweep, use)->instruction])
            link_use(&sweep, use);
    for (int32_t index = 0; index < (int32_t)count; index++)
        if (!analysis->needed[index] && is_reachable(&analysis->cfg, index))
            delete_instruction(&sweep, index);
    return sweep;
}

void sweep_enter_block(Sweep *sweep, int32_t block) {
    const Values *values = sweep->values;
    if (values->first_read_phi[block] == values->first_read_phi[block + 1])
        return;
    VEC_EACH (predecessor, &values->cfg->blocks.items[block].predecessors)
        if (!sweep->visited[values->cfg->blocks.items[*predecessor].end - 1])
            return; // what a loop brings back has yet to be edited
    EACH_READ_PHI (phi, values, block) {
        bool disturbed = !sweep->analysis->demanded[*phi];
        for (size_t i = 0, count = phi_input_count(values, *phi); i < count; i++)
            disturbed |= sweep->disturbed[phi_input(values, *phi, i)];
        sweep->disturbed[*phi] = disturbed;
    }
}

bool make_holder(const Sweep *sweep, ValueId id, Holder *holder) {
    const Value *value = value_of(sweep->analysis, id);
    bool is_written = value->kind == VALUE_RESULT || value->kind == VALUE_MERGE;
    if (!id || value->gone || !is_register(value->location) || (is_written && !sweep->visited[value->site]))
        return false;
    holder->value = id;
    holder->reg = value->location;
    holder->trusted = sweep->disturbed[id] ? sweep->analysis->demanded[id] : UINT32_MAX;
    bits_of(sweep->analysis, id, &holder->bits);
    return true;
}

bool is_read_later(const Sweep *sweep, ValueId id, int32_t index) {
    const int32_t *block_of = sweep->values->cfg->block_of;
    unsigned budget = MAX_CHAIN; // the list starts with the last reads, and a miss only costs time
    for (uint32_t use = sweep->first_use[id]; use && budget--; use = sweep->next_use[use])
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
        if (id == kept || id == also_kept || sweep->held[id] || sweep->analysis->flows_on[id])
            return false;
        EACH_USE (use, sweep, id) {
            int32_t reader = read_at(sweep, use)->instruction;
            if (!sweep->edit.deleted[reader] && !in_chain(chain, reader))
                return false;
        }
    }
    return true;
}

Chain find_chain(const Sweep *sweep, int32_t index, ValueId kept, ValueId also_kept) {
    const Values *values = sweep->values;
    Chain chain = {{index}, 1};
    for (unsigned member = 0; member < chain.count; member++) {
        int32_t reader = chain.members[member];
        EACH_READ (read, values, reader) {
            const Value *value = &values->all.items[read->value];
            if (chain.count < MAX_CHAIN && value->kind == VALUE_RESULT && is_register(value->location) &&
                !in_chain(&chain, value->site) && feeds_only(sweep, value->site, &chain, kept, also_kept))
                chain.members[chain.count++] = value->site;
        }
    }
    return chain;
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
           !crosses_lanes(reader) && reader->form->unit != UNIT_FLOW && !sweep->visited[read->instruction] &&
           !is_tied_to_result(reader, read->operand) &&
           (reader->operands[read->operand].kind != OPERAND_REGISTER ||
            !(reader->operands[read->operand].flags & OPERAND_WRITTEN));
}

// A tuple can be read elsewhere only if all its parts are there, in order.
static bool tuple_is_at(const Sweep *sweep, const Read *read, unsigned base, unsigned width) {
    if (base % (width > 2 ? 4 : 2) || base + width > RZ)
        return false;
    for (unsigned part = 0; part < width; part++) {
        ValueId mine = read[(int)part - read->part].value;
        Goal goal = {.demanded = sweep->analysis->demanded[mine]};
        bits_of(sweep->analysis, mine, &goal.bits);
        Holder holder;
        Recipe recipe;
        if (!make_holder(sweep, value_before(sweep->values, read->instruction, base + part), &holder) ||
            !recipe_from_one(&goal, &holder, &recipe) || recipe.kind != RECIPE_COPY)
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
    reader.operands[read->operand].reg = (uint8_t)base;
    Read *first = read - read->part;
    for (unsigned part = 0, width = operand_width(sweep, read); part < width; part++)
        move_read(sweep, first + part, value_before(sweep->values, first->instruction, base + part));
    // A register that does not fit its field makes the layout fail, and the kernel is left alone.
    (void)reselect_form(kernel->arch, &reader);
    edit_replace(&sweep->edit, first->instruction, &reader);
}

static bool is_current_use(const Sweep *sweep, const Read *read, ValueId id) {
    return read->value == id && !sweep->edit.deleted[read->instruction];
}

bool forward_holder(Sweep *sweep, ValueId result, const Holder *holder, bool exact) {
    if (sweep->analysis->flows_on[result] || sweep->held[result])
        return false;
    EACH_USE (use, sweep, result) {
        const Read *read = read_at(sweep, use);
        if (!is_current_use(sweep, read, result))
            continue;
        if (!may_change_operand(sweep, read) ||
            value_before(sweep->values, read->instruction, holder->reg) != holder->value)
            return false;
        unsigned width = operand_width(sweep, read);
        if (width > 1 &&
            (holder->reg < read->part || !tuple_is_at(sweep, read, holder->reg - read->part, width)))
            return false;
    }
    EACH_USE (use, sweep, result) {
        Read *read = read_at(sweep, use);
        if (!is_current_use(sweep, read, result))
            continue;
        sweep->input_disturbed[read->instruction] |= !exact || operand_width(sweep, read) > 1;
        redirect(sweep, read, holder->reg - read->part);
    }
    return true;
}

static bool put_constant(const Sweep *sweep, const Read *read, uint32_t constant, Instruction *reader) {
    Operand *operand = &reader->operands[read->operand];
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
    return fits && is_plain && sweep->analysis->operations[read->instruction].kind != OPERATION_OTHER;
}

static bool reader_with_constant(const Sweep *sweep, int32_t index, ValueId id, uint32_t constant,
                                 Instruction *reader) {
    const Values *values = sweep->values;
    *reader = values->kernel->code.items[index];
    EACH_READ (read, values, index)
        if (read->value == id &&
            !(may_change_operand(sweep, read) && put_constant(sweep, read, constant, reader)))
            return false;
    return reselect_form(values->kernel->arch, reader);
}

bool forward_constant(Sweep *sweep, ValueId result, uint32_t constant, bool exact) {
    if (sweep->analysis->flows_on[result] || sweep->held[result])
        return false;
    Instruction reader;
    EACH_USE (use, sweep, result)
        if (is_current_use(sweep, read_at(sweep, use), result) &&
            !reader_with_constant(sweep, read_at(sweep, use)->instruction, result, constant, &reader))
            return false;
    EACH_USE (use, sweep, result) {
        int32_t index = read_at(sweep, use)->instruction;
        if (!is_current_use(sweep, read_at(sweep, use), result))
            continue;
        reader_with_constant(sweep, index, result, constant, &reader);
        edit_replace(&sweep->edit, index, &reader);
        sweep->input_disturbed[index] |= !exact;
        EACH_READ (read, sweep->values, index)
            if (read->value == result)
                read->value = 0;
    }
    return true;
}
