// Arithmetic on packed words, cheap conversions of their fields, and lookups by their bits.
#include "rewriter/passes/packed.h"

// Marks the instruction and all that it reads. Returns how often those that were not marked yet run.
static double mark_needed(Arena *arena, bool *is_marked, Insts *pending, Inst *inst) {
    double run = 0;
    VEC_PUSH(arena, pending, inst);
    while (pending->count) {
        inst = pending->items[--pending->count];
        if (!inst || is_marked[inst->id])
            continue;
        is_marked[inst->id] = true;
        run += inst->op == IR_PHI ? 0 : block_frequency(inst->block);
        EACH_ARG (arg, inst)
            VEC_PUSH(arena, pending, arg->value->def);
    }
    return run;
}

bool *foresee_replacement(Arena *arena, const Function *function, const Replacement *replacement,
                          double *saved) {
    bool *is_marked = NEW(arena, bool, function->inst_count);
    Insts pending = {0};
    VEC_EACH (inst, &replacement->replaced)
        is_marked[(*inst)->id] = true;
    VEC_EACH (input, &replacement->inputs)
        mark_needed(arena, is_marked, &pending, (*input)->def);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (!is_removable(inst))
                mark_needed(arena, is_marked, &pending, inst);
    VEC_EACH (inst, &replacement->replaced)
        is_marked[(*inst)->id] = false;
    bool *is_needed = arena_copy(arena, is_marked, function->inst_count * sizeof *is_marked);
    *saved = -replacement->new_run;
    VEC_EACH (inst, &replacement->replaced)
        *saved += mark_needed(arena, is_marked, &pending, *inst);
    return is_needed;
}

Value *origin_word(const BitFacts *facts, Bit bit) {
    Value *word = origin_value(facts, bit);
    return word && word->file == FILE_GENERAL && word->def ? word : NULL;
}

bool pass_packed(Function *function, const Target *target, Remarks *remarks) {
    Arena *scratch = arena_child(function->arena);
    bool changed = pack_lanes(function, target, remarks);
    changed |= shorten_lookups(scratch, function, target, remarks);
    changed |= speed_up_conversions(scratch, function, target, remarks);
    arena_free(scratch);
    return changed;
}
