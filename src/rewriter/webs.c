#include "rewriter/webs.h"

#include "rewriter/census.h"

static inline ValueId find_root(ValueId *parent, ValueId id) {
    id = parent[id] = parent[parent[id]]; // nearly always enough, so that the loop is predictable
    while (parent[id] != id)
        id = parent[id] = parent[parent[id]];
    return id;
}

static inline void unite(Webs *webs, ValueId a, ValueId b) {
    a = find_root(webs->parent, a);
    b = find_root(webs->parent, b);
    webs->parent[b] = a;
    ValueId after_a = webs->next_member[a];
    webs->next_member[a] = webs->next_member[b];
    webs->next_member[b] = after_a;
}

static void unite_operands(Webs *webs, int32_t index) {
    const Values *values = &webs->analysis->values;
    ValueId in_operand[MAX_OPERANDS] = {0};
    EACH_READ (read, values, index) {
        if (!is_register(read->location) || read->operand >= MAX_OPERANDS)
            continue;
        unsigned operand =
            is_tied_to_result(&values->kernel->code.items[index], read->operand) ? 0 : read->operand;
        if (in_operand[operand])
            unite(webs, in_operand[operand], read->value);
        in_operand[operand] = read->value;
    }
    EACH_RESULT (id, values, index) {
        const Value *value = value_of(webs->analysis, id);
        if (!is_register(value->location) || value->operand >= MAX_OPERANDS)
            continue;
        if (in_operand[value->operand])
            unite(webs, in_operand[value->operand], id);
        in_operand[value->operand] = id;
        if (value->kind == VALUE_MERGE && webs->analysis->demanded[id])
            unite(webs, id, value->previous);
    }
}

static void unite_within_instructions(Webs *webs) {
    const Kernel *kernel = webs->analysis->kernel;
    int32_t *tying = NEW_RAW(webs->analysis->arena, int32_t, kernel->code.count), *end = tying;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        bool may_not_happen = is_guarded(instruction),
             writes_register = register_result(&webs->analysis->values, index);
        *end = index;
        end += memo_of(kernel, index)->ties_registers | (may_not_happen & writes_register);
    }
    for (const int32_t *index = tying; index < end; index++)
        unite_operands(webs, *index);
}

static void unite_across_blocks(Webs *webs) {
    const Analysis *analysis = webs->analysis;
    const Values *values = &analysis->values;
    uint32_t count = values->first_read_phi[analysis->cfg.blocks.count];
    ValueId *phis = NEW_RAW(analysis->arena, ValueId, count), *end = phis;
    for (const ValueId *phi = values->read_phis; phi < values->read_phis + count; phi++) {
        *end = *phi;
        end += (analysis->demanded[*phi] != 0) & is_register(value_of(analysis, *phi)->location);
    }
    for (const ValueId *phi = phis; phi < end; phi++)
        for (size_t i = 0, inputs = phi_input_count(values, *phi); i < inputs; i++)
            unite(webs, *phi, phi_input(values, *phi, i));
}

bool build_webs(Rewriter *rewriter, uint32_t limit, Webs *webs) {
    const Analysis *analysis = analyse(rewriter);
    if (!analysis)
        return false;
    const Kernel *kernel = rewriter->kernel;
    const Values *values = &analysis->values;
    Arena *arena = rewriter->scratch;
    *webs = (Webs){rewriter,
                   analysis,
                   NEW_RAW(arena, ValueId, values->all.count),
                   NEW_RAW(arena, ValueId, values->all.count),
                   NEW(arena, Web *, values->all.count),
                   .reads = list_all_reads(rewriter)};
    for (unsigned slot = 0; slot < values->slot_count && is_register(values->location_of[slot]); slot++)
        webs->named_registers = values->location_of[slot] + 1U;
    webs->register_count = MAX(webs->named_registers, limit - MIN(limit, kernel->arch->reserved_registers));
    webs->compiler_registers =
        kernel->resources.registers - MIN(kernel->resources.registers, kernel->arch->reserved_registers);
    for (ValueId id = 0, end = (ValueId)values->all.count; id < end; id++)
        webs->parent[id] = webs->next_member[id] = id;
    unite_within_instructions(webs);
    unite_across_blocks(webs);
    return true;
}

// What the accesses of a web show.
typedef struct {
    uint32_t count, start;
    unsigned widest, lowest, highest;
    unsigned units, marks; // sets
    bool is_odd;           // some are implicit, or run into RZ
} Tally;

static inline void note_access(const Instruction *code, Tally *tally, int32_t index, unsigned number) {
    const Instruction *instruction = &code[index];
    const Operand *operand = &instruction->operands[number < MAX_OPERANDS ? number : 0];
    unsigned width = number < MAX_OPERANDS ? operand->width : 0;
    tally->count++;
    tally->start = MIN(tally->start, (uint32_t)index);
    tally->widest = MAX(tally->widest, width);
    tally->units |= 1U << instruction->form->unit;
    tally->marks |= instruction->marks;
    tally->is_odd |= (width == 0) | (operand->reg + width > RZ);
}

Web *study_web(Webs *webs, ValueId member) {
    const Analysis *analysis = webs->analysis;
    const Instruction *code = analysis->kernel->code.items;
    Web *web = NEW_RAW(analysis->arena, Web, 1);
    *web = (Web){find_root(webs->parent, member), .next_in_ring = web, .older = webs->newest};
    Tally tally = {.start = UINT32_MAX, .widest = 1, .lowest = RZ};
    bool has_entry_value = false, has_stack_pointer = false;
    EACH_MEMBER (id, webs, web) {
        const Value *value = value_of(analysis, id);
        webs->studied[id] = web;
        has_entry_value |= value->kind == VALUE_ENTRY;
        has_stack_pointer |= value->location == STACK_POINTER;
        tally.lowest = MIN(tally.lowest, value->location);
        tally.highest = MAX(tally.highest, value->location);
        if (value->kind == VALUE_RESULT || value->kind == VALUE_MERGE)
            note_access(code, &tally, value->site, value->operand);
        EACH_READ_OF (read, webs, id)
            note_access(code, &tally, read->instruction, read->operand);
    }
    web->accesses = tally.count;
    web->start = tally.start;
    web->lowest = (uint8_t)tally.lowest;
    web->highest = (uint8_t)tally.highest;
    web->alignment = (uint8_t)(odd_tuple_bits(tally.widest) + 1);
    web->meets_texture = tally.units & 1U << UNIT_TEXTURE;
    // Pinned instructions have their registers named in attributes, and a function's arguments are its
    // caller's.
    web->frozen = tally.is_odd || tally.marks & INSTRUCTION_PINNED ||
                  tally.units & (1U << UNIT_TENSOR | 1U << UNIT_FLOW) ||
                  (has_stack_pointer && analysis->has_stack_pointer) ||
                  (has_entry_value && !analysis->kernel->function->is_kernel);
    return webs->newest = web;
}

static int distance_of(const Webs *webs, ValueId id) {
    return webs->studied[id] ? webs->studied[id]->distance : 0;
}

static bool rename_instruction(Webs *webs, Edit *edit, int32_t index) {
    const Values *values = &webs->analysis->values;
    int distances[MAX_OPERANDS] = {0};
    EACH_READ (read, values, index)
        if (is_register(read->location) && read->operand < MAX_OPERANDS)
            distances[read->operand] = distance_of(webs, read->value);
    EACH_RESULT (id, values, index)
        if (is_register(value_of(webs->analysis, id)->location) &&
            value_of(webs->analysis, id)->operand < MAX_OPERANDS)
            distances[value_of(webs->analysis, id)->operand] = distance_of(webs, id);
    return edit->deleted[index] || edit_rename(edit, index, distances);
}

// By instruction: whether one of its registers is in a web that moved.
static const bool *find_renamed(Webs *webs) {
    const Values *values = &webs->analysis->values;
    bool *renamed = NEW(webs->rewriter->scratch, bool, values->kernel->code.count);
    for (const Web *web = webs->newest; web; web = web->older) {
        if (!web->distance)
            continue;
        EACH_MEMBER (id, webs, web) {
            if (values->all.items[id].kind == VALUE_RESULT)
                renamed[values->all.items[id].site] = true;
            EACH_READ_OF (read, webs, id)
                renamed[read->instruction] = true;
        }
    }
    return renamed;
}

bool apply_renaming(Webs *webs, Edit *edit) {
    Rewriter *rewriter = webs->rewriter;
    const bool *renamed = find_renamed(webs);
    for (int32_t index = 0; index < (int32_t)rewriter->kernel->code.count; index++) {
        if (renamed[index] && !rename_instruction(webs, edit, index)) {
            rewriter->failed = true;
            return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "%s cannot take a renamed register",
                        opcode_name(rewriter->kernel->code.items[index].opcode));
        }
    }
    return commit(rewriter, edit);
}
