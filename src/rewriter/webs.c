#include "rewriter/webs.h"

#include "encoder/encode.h"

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
        *end = index;
        end += memo_of(kernel, index)->ties_registers |
               (((instruction->guard != PT) | instruction->guard_negated) &
                (register_result(&webs->analysis->values, index) != 0));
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
                   .last_read = NEW(arena, uint32_t, values->all.count),
                   NEW_RAW(arena, uint32_t, values->reads.count)};
    for (unsigned slot = 0; slot < values->slot_count && is_register(values->location_of[slot]); slot++)
        webs->named_registers = values->location_of[slot] + 1U;
    webs->register_count = MAX(webs->named_registers, limit - MIN(limit, kernel->arch->reserved_registers));
    webs->compiler_registers =
        kernel->resources.registers - MIN(kernel->resources.registers, kernel->arch->reserved_registers);
    for (ValueId id = 0, end = (ValueId)values->all.count; id < end; id++)
        webs->parent[id] = webs->next_member[id] = id;
    unite_within_instructions(webs);
    unite_across_blocks(webs);
    for (uint32_t at = 0, end = (uint32_t)values->reads.count; at < end; at++) {
        uint32_t *last = &webs->last_read[values->reads.items[at].value];
        webs->read_before[at] = *last;
        *last = at + 1;
    }
    return true;
}

static inline void note_access(const Analysis *analysis, Web *web, Location location, int32_t index,
                               unsigned number) {
    const Instruction *instruction = &analysis->kernel->code.items[index];
    web->accesses++;
    web->start = MIN(web->start, (uint32_t)index);
    web->lowest = (uint8_t)MIN(web->lowest, location);
    web->highest = (uint8_t)MAX(web->highest, location);
    Operand operand = number < MAX_OPERANDS ? instruction->operands[number] : (Operand){0};
    web->alignment = (uint8_t)MAX(web->alignment, MIN(operand.width + (operand.width > 2), 4));
    web->meets_texture |= instruction->form->unit == UNIT_TEXTURE;
    // Pinned instructions have their registers named in attributes.
    web->frozen |= !operand.width | !!(instruction->marks & INSTRUCTION_PINNED) |
                   (instruction->form->unit == UNIT_TENSOR) | (instruction->form->unit == UNIT_FLOW) |
                   ((location == STACK_POINTER) & analysis->has_stack_pointer) |
                   (operand.reg + operand.width > RZ);
}

Web *study_web(Webs *webs, ValueId member) {
    const Analysis *analysis = webs->analysis;
    Web *studied = NEW_RAW(analysis->arena, Web, 1);
    Web web = {find_root(webs->parent, member), .start = UINT32_MAX,  .lowest = RZ, .alignment = 1,
               .next_in_ring = studied,         .older = webs->newest};
    EACH_MEMBER (id, webs, &web) {
        const Value *value = value_of(analysis, id);
        webs->studied[id] = studied;
        if (value->kind == VALUE_ENTRY)
            web.frozen |= !analysis->kernel->function->is_kernel; // the caller's arguments
        else if (value->kind != VALUE_PHI)
            note_access(analysis, &web, value->location, value->site, value->operand);
        EACH_READ_OF (read, webs, id)
            note_access(analysis, &web, value->location, read->instruction, read->operand);
    }
    *studied = web;
    return webs->newest = studied;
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
    if (edit->deleted[index])
        return true;
    Instruction renamed = edit->kernel->code.items[index];
    for (unsigned i = 0; i < renamed.operand_count; i++)
        renamed.operands[i].reg += distances[i];
    if (!reselect_form(edit->kernel->arch, &renamed))
        return false;
    edit_replace(edit, index, &renamed);
    return true;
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
