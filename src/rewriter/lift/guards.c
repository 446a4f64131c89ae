#include "rewriter/lift/guards.h"

#include "rewriter/ir/edit.h"
#include "rewriter/target/calls.h"

// The threads in which a value is read.
typedef struct {
    enum { READ_NOWHERE, READ_UNDER_GUARD, READ_EVERYWHERE } extent;
    const Value *guard;
    bool negated;
} Readers;

static Readers under(const Arg *guard, bool opposite) {
    return (Readers){READ_UNDER_GUARD, guard->value, guard->negated != opposite};
}

static bool is_only_under(Readers readers, Readers guard) {
    return readers.extent == READ_NOWHERE ||
           (readers.extent == READ_UNDER_GUARD && readers.guard == guard.guard &&
            readers.negated == guard.negated);
}

// Returns whether `readers` grew.
static bool add_readers(Readers *readers, Readers more) {
    if (readers->extent == READ_EVERYWHERE || is_only_under(more, *readers))
        return false;
    *readers = readers->extent == READ_NOWHERE ? more : (Readers){.extent = READ_EVERYWHERE};
    return true;
}

// The threads that skip the instruction and then read its result. Either guard would do for them, so it is
// the one that helps the old value's own definition.
static Readers readers_of_old(const Readers *all, const Inst *inst, const Arg *old) {
    const Value *result = inst->results[old - inst->olds];
    Readers readers = all[result->id];
    if (result->file > FILE_PREDICATE || inst->effects & EFFECT_CONVERGENT)
        return (Readers){.extent = READ_EVERYWHERE};
    if (is_only_under(readers, under(inst->guard, false)))
        return (Readers){.extent = READ_NOWHERE};
    const Inst *def = old->value->def;
    return def && def->guard && is_only_under(readers, under(def->guard, false)) ? readers
                                                                                 : under(inst->guard, true);
}

// Whether it only takes a register across a call, after which nothing reads that register.
static bool is_carried_in_vain(const Function *function, const Readers *all, const Arg *arg) {
    const Value *result = function->shares_registers ? carried_across_call(function->arch, arg) : NULL;
    return result && !all[result->id].extent;
}

static Readers readers_through(const Readers *all, const Inst *inst, const Arg *arg) {
    if (arg->role == ARG_OLD)
        return readers_of_old(all, inst, arg);
    if (inst->op == IR_PHI)
        return (Readers){.extent = all[inst->results[0]->id].extent ? READ_EVERYWHERE : READ_NOWHERE};
    bool is_skipped =
        inst->guard && arg->role != ARG_GUARD && !(inst->effects & (EFFECT_CONVERGENT | EFFECT_CONTROL));
    return is_skipped ? under(inst->guard, false) : (Readers){.extent = READ_EVERYWHERE};
}

// Backwards, each value is met after all its readers but the phis of loops.
static void find_readers(const Function *function, Readers *all) {
    for (bool again = true; again;) {
        again = false;
        for (size_t rank = function->order.count; rank-- > 0;)
            EACH_INST_BACKWARDS (inst, function->order.items[rank])
                EACH_ARG (arg, inst) {
                    const Inst *def = arg->value->def;
                    if (def && (def->guard || def->op == IR_PHI || def->effects & EFFECT_CONTROL) &&
                        !is_carried_in_vain(function, all, arg))
                        again |= add_readers(&all[arg->value->id], readers_through(all, inst, arg)) &&
                                 def->block->rank >= rank && inst->op == IR_PHI;
                }
    }
}

void drop_unseen_old_values(Function *function) {
    Arena *scratch = arena_child(function->arena);
    Readers *all = NEW(scratch, Readers, function->value_count);
    find_readers(function, all);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            if (inst->op == IR_PHI && !all[inst->results[0]->id].extent)
                remove_inst(inst);
            if (inst->effects & EFFECT_CONTROL)
                EACH_ARG (arg, inst)
                    if (arg->value->def && is_carried_in_vain(function, all, arg))
                        set_arg(arg, new_value(function, arg->value->file));
            for (Arg *old = inst->olds; old && old < inst->olds + inst->result_count; old++)
                if (old->value->def && !readers_of_old(all, inst, old).extent)
                    set_arg(old, new_value(function, old->value->file));
        }
    arena_free(scratch);
}
