#include "rewriter/webs.h"

#include "encoder/encode.h"

static ValueId find_root(Web *webs, ValueId id) {
    while (webs[id].root != id)
        id = webs[id].root = webs[webs[id].root].root;
    return id;
}

static void unite(Webs *webs, ValueId a, ValueId b) {
    ValueId root = find_root(webs->webs, a);
    webs->webs[find_root(webs->webs, b)].root = root;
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

static void note_access(Webs *webs, ValueId id, int32_t index, unsigned operand) {
    const Instruction *instruction = &webs->analysis->kernel->code.items[index];
    Location location = value_of(webs->analysis, id)->location;
    if (!is_register(location))
        return;
    Web *web = web_of(webs, id);
    web->accesses++;
    web->start = MIN(web->start, (uint32_t)index);
    web->lowest = (uint8_t)MIN(web->lowest, location);
    web->highest = (uint8_t)MAX(web->highest, location);
    unsigned width = operand < MAX_OPERANDS ? instruction->operands[operand].width : 0;
    web->alignment = (uint8_t)MAX(web->alignment, width > 2 ? 4 : width);
    // Pinned instructions have their registers named in attributes. A register that is read but holds
    // nothing on entry to a subroutine or a function may be part of a calling convention.
    web->frozen |= !width || instruction->marks & INSTRUCTION_PINNED ||
                   instruction->form->unit == UNIT_TENSOR || instruction->form->unit == UNIT_FLOW ||
                   (location == STACK_POINTER && webs->analysis->has_stack_pointer) ||
                   instruction->operands[operand].reg + width > RZ;
}

bool visit_points(uint64_t *points, const Lifetime *lifetime, Action action) {
    for (uint32_t word = lifetime->start / 64; word <= lifetime->end / 64; word++) {
        uint64_t mask = word == lifetime->start / 64 ? UINT64_MAX << lifetime->start % 64 : UINT64_MAX;
        mask &= word == lifetime->end / 64 ? low_mask(lifetime->end % 64 + 1) : UINT64_MAX;
        if (action == TEST && points[word] & mask)
            return false;
        points[word] = action == OCCUPY ? points[word] | mask : points[word] & ~mask;
    }
    return true;
}

bool visit_web(Webs *webs, const Web *web, int distance, Action action) {
    for (uint32_t at = web->first_lifetime; at; at = webs->next_lifetime[at]) {
        const Lifetime *lifetime = &webs->lifetimes.items[at - 1];
        int reg = lifetime->location + distance;
        if (!visit_points(webs->busy + (size_t)reg * webs->words, lifetime, action))
            return false;
    }
    return true;
}

static void find_webs(Webs *webs) {
    const Analysis *analysis = webs->analysis;
    const Values *values = &analysis->values;
    for (ValueId id = 0; id < values->all.count; id++)
        webs->webs[id] = (Web){.root = id, .start = UINT32_MAX, .lowest = RZ, .alignment = 1};
    for (int32_t index = 0; index < (int32_t)analysis->kernel->code.count; index++)
        if (memo_of(analysis->kernel, index)->ties_registers ||
            is_guarded(&analysis->kernel->code.items[index]))
            unite_operands(webs, index);
    for (uint32_t at = 0; at < values->first_read_phi[analysis->cfg.blocks.count]; at++) {
        ValueId phi = values->read_phis[at];
        for (size_t i = 0, count = analysis->demanded[phi] ? phi_input_count(values, phi) : 0; i < count; i++)
            unite(webs, phi, phi_input(values, phi, i));
    }
    // From here on one step leads to the root.
    for (Web *all = webs->webs, *web = all + 1; web < all + values->all.count; web++)
        web->root = find_root(all, all[web->root].root);
    VEC_EACH (read, &values->reads)
        note_access(webs, read->value, read->instruction, read->operand);
    for (ValueId id = values->first_result[0]; id < values->first_phi[0]; id++)
        note_access(webs, id, value_of(analysis, id)->site, value_of(analysis, id)->operand);
    for (unsigned slot = 0; !analysis->kernel->function->is_kernel && slot < values->slot_count; slot++)
        web_of(webs, slot + 1)->frozen = true; // the caller's arguments
}

bool build_webs(Rewriter *rewriter, uint32_t limit, Webs *webs) {
    const Analysis *analysis = analyse(rewriter);
    if (!analysis)
        return false;
    const Kernel *kernel = rewriter->kernel;
    Arena *arena = rewriter->scratch;
    *webs = (Webs){rewriter, analysis, .words = kernel->code.count / 32 + 1};

    for (unsigned slot = 0;
         slot < analysis->values.slot_count && is_register(analysis->values.location_of[slot]); slot++)
        webs->named_registers = analysis->values.location_of[slot] + 1U;
    webs->register_count = MAX(webs->named_registers, limit - MIN(limit, kernel->arch->reserved_registers));
    webs->compiler_registers =
        kernel->resources.registers - MIN(kernel->resources.registers, kernel->arch->reserved_registers);
    webs->lifetimes = find_lifetimes(analysis);
    webs->webs = NEW_RAW(arena, Web, analysis->values.all.count);
    find_webs(webs);
    webs->busy = NEW(arena, uint64_t, (webs->register_count + STACK_POINTER + 1) * webs->words);
    webs->next_lifetime = NEW_RAW(arena, uint32_t, webs->lifetimes.count + 1);
    for (uint32_t at = 1; at <= webs->lifetimes.count; at++) {
        const Lifetime *lifetime = &webs->lifetimes.items[at - 1];
        Web *web = web_of(webs, lifetime->value);
        webs->next_lifetime[at] = web->first_lifetime;
        web->first_lifetime = at;
        int32_t home = analysis->cfg.block_of[MIN(web->start, (uint32_t)kernel->code.count - 1)];
        web->spans_blocks |= (analysis->cfg.block_of[lifetime->start / 2] != home) |
                             (analysis->cfg.block_of[lifetime->end / 2] != home);
        visit_points(webs->busy + lifetime->location * webs->words, lifetime, OCCUPY);
    }
    // Where other sections are involved, a register that this code never names may be theirs.
    for (unsigned reg = 0; reg < webs->register_count; reg++)
        if ((reg == STACK_POINTER && analysis->has_stack_pointer) ||
            (rewriter->shares_registers && analysis->values.slot_of[reg] < 0))
            memset(webs->busy + reg * webs->words, 0xff, webs->words * sizeof *webs->busy);
    return true;
}

bool can_place(Webs *webs, const Web *web, int distance, unsigned register_count) {
    return !(distance & (web->alignment - 1)) && web->lowest + distance >= 0 &&
           web->highest + distance < (int)register_count && visit_web(webs, web, distance, TEST);
}

bool try_place(Webs *webs, Web *web, int distance, unsigned register_count) {
    if (!can_place(webs, web, distance, register_count))
        return false;
    web->distance = (int16_t)distance;
    return visit_web(webs, web, distance, OCCUPY);
}

static bool rename_instruction(Webs *webs, Edit *edit, int32_t index) {
    const Values *values = &webs->analysis->values;
    int distances[MAX_OPERANDS] = {0};
    EACH_READ (read, values, index)
        if (is_register(read->location) && read->operand < MAX_OPERANDS)
            distances[read->operand] = web_of(webs, read->value)->distance;
    EACH_RESULT (id, values, index)
        if (is_register(value_of(webs->analysis, id)->location) &&
            value_of(webs->analysis, id)->operand < MAX_OPERANDS)
            distances[value_of(webs->analysis, id)->operand] = web_of(webs, id)->distance;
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
    VEC_EACH (read, &values->reads)
        renamed[read->instruction] |= web_of(webs, read->value)->distance != 0;
    for (ValueId id = values->first_result[0]; id < values->first_phi[0]; id++)
        renamed[values->all.items[id].site] |= web_of(webs, id)->distance != 0;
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
