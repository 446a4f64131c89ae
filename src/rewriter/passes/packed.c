// Needs provenance; keeps the graph and every result. The transformations are in packed_*.c.
#include "rewriter/passes/packed.h"

bool packing_begin(Rewriter *rewriter, Packing *packing) {
    const Analysis *analysis = analyse(rewriter);
    *packing = (Packing){rewriter, analysis, .next_temporary = 0};
    return analysis;
}

void packing_save(Packing *packing) {
    Rewriter *rewriter = packing->rewriter;
    if (packing->has_saved)
        return;
    packing->has_saved = true;
    packing->saved = snapshot(rewriter);
    packing->edit = edit_begin(rewriter->scratch, rewriter->kernel);
    packing->next_temporary = first_temporary(rewriter);
    packing->kept_in = NEW(rewriter->scratch, uint8_t, packing->analysis->values.all.count);
}

bool packing_finish(Packing *packing) {
    Rewriter *rewriter = packing->rewriter;
    if (!packing->has_saved)
        return false;
    if (!packing->failed && commit(rewriter, &packing->edit) && settle(rewriter, rewriter->register_budget))
        return true;
    restore(rewriter, &packing->saved);
    return false;
}

unsigned temporaries_left(const Packing *packing) {
    const Arch *arch = packing->rewriter->kernel->arch;
    unsigned limit = arch->max_registers - arch->reserved_registers;
    return limit - MIN(limit, packing->next_temporary);
}

unsigned new_temporary(Packing *packing) {
    packing->failed |= !temporaries_left(packing);
    return packing->failed ? packing->next_temporary - 1 : packing->next_temporary++;
}

bool can_keep(const Analysis *analysis, ValueId id) {
    if (is_bank_word(id))
        return false;
    const Value *value = value_of(analysis, id);
    if (!is_register(value->location) || value->kind == VALUE_ENTRY)
        return false;
    if (value->kind == VALUE_PHI)
        return true;
    // The copy goes right after the instruction, and nothing may enter a collective region, which is pinned.
    const Instruction *instruction = &analysis->kernel->code.items[value->site];
    return !ends_block(instruction) && !(instruction->marks & INSTRUCTION_PINNED) &&
           value->operand != IMPLICIT_OPERAND;
}

unsigned keep_value(Packing *packing, ValueId id) {
    if (packing->kept_in[id])
        return packing->kept_in[id];
    const Value *value = value_of(packing->analysis, id);
    bool is_phi = value->kind == VALUE_PHI;
    Builder builder = packing_builder(packing, NULL);
    packing->kept_in[id] = new_temporary(packing);
    build_move(&builder, packing->kept_in[id], from_register(value->location));
    insert_built(packing, &builder,
                 is_phi ? packing->analysis->cfg.blocks.items[value->site].first : value->site, !is_phi);
    return packing->kept_in[id];
}

Builder packing_builder(const Packing *packing, const Instruction *guarded_like) {
    return builder_begin(packing->rewriter->scratch, packing->rewriter->kernel->arch, guarded_like);
}

void insert_built(Packing *packing, const Builder *builder, int32_t index, bool after) {
    packing->failed |= builder->failed;
    VEC_EACH (instruction, &builder->code)
        (after ? edit_insert_after : edit_insert_before)(&packing->edit, index, instruction);
}

void replace_built(Packing *packing, const Builder *builder, int32_t index) {
    packing->failed |= !builder_replace(builder, &packing->edit, index);
}

double finish_if_shorter(Packing *packing, double before) {
    if (!packing_finish(packing) || !find_graph(packing->rewriter))
        return 0;
    double after = instructions_run(packing->rewriter->cfg);
    if (after >= before)
        restore(packing->rewriter, &packing->saved);
    return (before - after) / before;
}

uint32_t count_readers(Packing *packing, ValueId id) {
    if (!packing->readers) {
        packing->readers = NEW(packing->rewriter->scratch, uint32_t, packing->analysis->values.all.count);
        VEC_EACH (read, &packing->analysis->values.reads)
            packing->readers[read->value]++;
    }
    return packing->readers[id];
}

Finding *add_packed_finding(Rewriter *rewriter, uint32_t offset, const char *fault, const char *source_fix) {
    Finding *finding = add_finding(rewriter, PASS_PACKED, 0, fault, source_fix);
    finding->offset = offset == NO_ORIGIN ? 0 : offset;
    finding->fixed = true;
    return finding;
}

void pass_packed(Rewriter *rewriter) {
    pack_lanes(rewriter);
    shorten_lookups(rewriter);
    speed_up_conversions(rewriter);
}
