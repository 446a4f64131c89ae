#include "rewriter/codegen/splitting.h"

#include "rewriter/ir/builder.h"

Fate *fate_of(Splitter *splitter, const Value *value) {
    while (splitter->fates.count <= value->id)
        VEC_PUSH(splitter->arena, &splitter->fates, (Fate){false, NOT_SPILLED});
    return &splitter->fates.items[value->id];
}

static Value *new_temporary(Splitter *splitter, RegFile file) {
    Value *value = new_value(splitter->function, file);
    fate_of(splitter, value)->is_temporary = true;
    return value;
}

static void insert_copy(Builder builder, Value *to, Value *from) {
    Inst model = {.op = IR_COPY,
                  .args = (Arg[]){whole(from)},
                  .input_count = 1,
                  .results = &to,
                  .result_count = 1,
                  .output_count = 1};
    build_inst(&builder, model, to->file);
}

// The use reads a copy of `source`, made just before it.
static void isolate_use(Splitter *splitter, Arg *use, Value *source) {
    Inst *user = use->user;
    Value *temporary = new_temporary(splitter, use->value->file);
    insert_copy(user->op == IR_PHI
                    ? builder_at_end(splitter->function, user->block->predecessors.items[use - user->args])
                    : builder_before(splitter->function, user),
                temporary, source);
    set_arg(use, temporary);
}

// The instruction writes a temporary, and a copy of that becomes the value.
static void isolate_result(Splitter *splitter, Inst *inst, unsigned number) {
    Value *value = inst->results[number], *temporary = new_temporary(splitter, value->file);
    temporary->def = inst;
    temporary->slot = value->slot;
    inst->results[number] = temporary;
    value->slot = NO_SLOT;
    insert_copy(builder_after(splitter->function, inst), value, temporary);
}

static Value *value_now(const Inst *inst, const Reference *reference) {
    return reference->arg ? reference->arg->value : inst->results[reference->result];
}

// A temporary that serves another instruction is no better than any value.
static bool is_isolated(Splitter *splitter, const Inst *inst, const Reference *reference) {
    const Value *value = value_now(inst, reference);
    return fate_of(splitter, value)->is_temporary && (!reference->arg || !value->def->machine);
}

static bool isolate(Splitter *splitter, Inst *inst, const Reference *reference) {
    if (is_isolated(splitter, inst, reference))
        return false;
    if (reference->arg)
        isolate_use(splitter, reference->arg, reference->arg->value);
    else
        isolate_result(splitter, inst, reference->result);
    return true;
}

bool resolve_conflict(Splitter *splitter, const Conflict *conflict) {
    // An earlier conflict of this round may have done it already.
    if (value_now(conflict->inst, &conflict->reference) != conflict->reference.value ||
        isolate(splitter, conflict->inst, &conflict->reference))
        return true;
    bool changed = false;
    list_all_references(splitter->arena, conflict->inst, &splitter->list);
    VEC_EACH (reference, &splitter->list)
        if (reference->group == conflict->reference.group)
            changed |= isolate(splitter, conflict->inst, reference);
    return changed;
}

// Isolates the value wherever the instruction ties it to others or to a register.
static bool split_at(Splitter *splitter, Inst *inst, const Value *value) {
    bool changed = false;
    References *list = &splitter->list;
    list_all_references(splitter->arena, inst, list);
    for (const Reference *first = list->items, *end; first && first < list->items + list->count;
         first = end) {
        end = end_of_group(list, first);
        for (const Reference *reference = first; reference < end; reference++)
            if (reference->value == value && (end - first > 1 || reference->fixed != NO_LOCATION) &&
                !(inst->effects & EFFECT_STACK && reference->fixed == STACK_POINTER))
                changed |= isolate(splitter, inst, reference);
    }
    return changed;
}

static Insts users_of(Splitter *splitter, const Value *value) {
    Insts users = {0};
    EACH_USE (use, value)
        VEC_PUSH(splitter->arena, &users, use->user);
    return users;
}

bool split_bundle(Splitter *splitter, const Bundle *bundle) {
    bool changed = false;
    for (const Member *member = bundle->members; member; member = member->next) {
        Insts users = users_of(splitter, member->value);
        changed |= split_at(splitter, member->value->def, member->value);
        VEC_EACH (user, &users)
            changed |= split_at(splitter, *user, member->value);
    }
    return changed;
}

bool is_minimal(Splitter *splitter, const Bundle *bundle) {
    for (const Member *member = bundle->members; member; member = member->next)
        if (!fate_of(splitter, member->value)->is_temporary || member->value->def->op == IR_PHI)
            return false;
    return true;
}

// Phis stay, as their inputs and results share the bundle's new place.
static void reload_at_uses(Splitter *splitter, Value *value, Value *source) {
    Insts users = users_of(splitter, value);
    VEC_EACH (user, &users) {
        Value *reloaded = NULL;
        EACH_ARG (arg, *user) {
            if (arg->value != value || (*user)->op == IR_PHI)
                continue;
            if (reloaded)
                set_arg(arg, reloaded);
            else
                isolate_use(splitter, arg, source);
            reloaded = arg->value;
        }
    }
}

bool spill_bundle(Splitter *splitter, const Bundle *bundle) {
    if (bundle->low != bundle->high || bundle->fixed != NO_BASE || is_minimal(splitter, bundle))
        return false;
    Value *first = bundle->members->value;
    if (!bundle->members->next && is_plain_copy(first->def) && !is_in_register(first->def->args[0].value)) {
        reload_at_uses(splitter, first, first->def->args[0].value);
        remove_inst(first->def);
        return true;
    }
    int32_t slot = bundle->file == FILE_GENERAL ? splitter->slot_count++ : NOT_SPILLED;
    for (const Member *member = bundle->members; member; member = member->next) {
        Value *value = member->value;
        reload_at_uses(splitter, value, value);
        if (value->def->op != IR_PHI)
            isolate_result(splitter, value->def, result_number(value));
        value->file = FILE_GENERAL;
        value->hint = NO_LOCATION;
        *fate_of(splitter, value) = (Fate){false, slot};
    }
    return true;
}
