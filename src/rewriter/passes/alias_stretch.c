#include "rewriter/passes/alias_stretch.h"

#include "rewriter/target/warp.h"

// Each load is compared with every access before it, so these bound the time.
enum { MAX_STEPS = 384, MAX_STORES = 32, MAX_LOOK_BACK = 128 };

bool is_plain_access(const Inst *inst) {
    return is_access(inst) && inst->memory.space <= SPACE_GLOBAL &&
           inst->effects == (inst->op == IR_LOAD ? EFFECT_READS : EFFECT_WRITES);
}

// Kepler's loads through the texture unit are in groups, which must stay as they are.
static bool is_arithmetic(const Inst *inst) {
    return !inst->effects && inst->op != IR_PHI &&
           !(inst->op == IR_LOAD && inst->memory.like && loads_through_texture_unit(inst->memory.like));
}

StretchStep *step_of(const Stretch *stretch, const Value *value) {
    const Inst *def = value->def, *first = stretch->steps.items[0].inst;
    if (!def || def->block != first->block)
        return NULL;
    uint32_t index = stretch->numbers[def->id] - stretch->numbers[first->id];
    return index < stretch->steps.count ? &stretch->steps.items[index] : NULL;
}

Value *known_value(const Stretch *stretch, Value *value) {
    const StretchStep *step = step_of(stretch, value);
    return step && step->kind == STEP_KNOWN_LOAD ? step->values[result_number(value)] : value;
}

static bool same_place(const Inst *a, const Inst *b) {
    bool is_same = a->memory.space == b->memory.space && a->memory.bytes == b->memory.bytes &&
                   a->memory.offset == b->memory.offset && is_immediate_zero(&a->args[INPUT_UNIFORM_BASE]) &&
                   is_immediate_zero(&b->args[INPUT_UNIFORM_BASE]);
    for (unsigned i = INPUT_BASE; is_same && i <= INPUT_BASE_HIGH; i++)
        is_same = is_whole(&a->args[i]) && is_whole(&b->args[i]) &&
                  copy_source(a->args[i].value) == copy_source(b->args[i].value);
    return is_same;
}

static bool has_value_of(const Inst *earlier, const Inst *load) {
    if (!is_plain_access(earlier) || !same_place(earlier, load) || !runs_whenever(earlier, load))
        return false;
    for (unsigned i = 0; i < load->result_count; i++) {
        const Arg *data = earlier->op == IR_STORE ? &earlier->args[INPUT_DATA + i] : NULL;
        if (keeps_old_value_of(load, i) || (data && (!is_whole(data) || !is_freely_usable(data->value))))
            return false;
    }
    return earlier->op == IR_STORE || earlier->memory.is_signed == load->memory.is_signed;
}

static const Inst *find_source(const Inst *load, const Inst *earliest) {
    for (const Inst *inst = load; inst != earliest;) {
        inst = inst->previous;
        if (has_value_of(inst, load))
            return inst;
    }
    return NULL;
}

Inst *first_load_before(Inst *store, const Inst *earliest) {
    Inst *first = store, *inst = store;
    for (unsigned count = 0; inst != earliest && count < MAX_LOOK_BACK; count++) {
        inst = inst->previous;
        if (inst->op == IR_LOAD && is_plain_access(inst))
            first = inst;
        else if (!is_arithmetic(inst) && !only_waits_for_results(inst))
            break;
    }
    return first;
}

static bool is_cached(const Stretch *stretch, const StretchStep *load) {
    enum { SECTOR_BYTES = 32 };
    for (const StretchStep *step = stretch->steps.items; step < load; step++) {
        if (step->inst->op != IR_LOAD || !step->extent.bytes)
            continue;
        Linear distance = load->extent.address;
        if (add_linear(&distance, &step->extent.address, UINT32_MAX) && !distance.count &&
            distance.constant + SECTOR_BYTES / 2 <= SECTOR_BYTES)
            return true;
    }
    return false;
}

// The load is the last step so far. It must miss the stores after `source`, or with none, all of them.
static void classify_load(Stretch *stretch, Linearizer *linearizer, const Inst *source) {
    StretchStep *load = &stretch->steps.items[stretch->steps.count - 1];

    OverlapTest test = stretch->test;
    load->kind = STEP_ORDERED_LOAD;
    bool has_address = linear_address(linearizer, load->inst, &load->extent.address);
    load->extent.bytes = has_address ? load->inst->memory.bytes : 0;
    load->is_cached = has_address && is_cached(stretch, load);
    for (const StretchStep *step = load; step != stretch->steps.items && (--step)->inst != source;)
        if (step->kind == STEP_STORE && !(has_address && require_apart(&test, &step->extent, &load->extent)))
            return;
    stretch->test = test;
    for (unsigned i = 0; source && i < load->inst->result_count; i++)
        load->values[i] = known_value(stretch, source->op == IR_LOAD ? source->results[i]
                                                                     : source->args[INPUT_DATA + i].value);
    load->kind = source ? STEP_KNOWN_LOAD : STEP_FREE_LOAD;
}

static bool is_overwritten(const StretchStep *store, const StretchStep *end) {
    for (const StretchStep *later = store + 1; later < end && later->kind != STEP_ORDERED_LOAD; later++)
        if (later->kind == STEP_STORE && same_place(later->inst, store->inst) &&
            runs_whenever(later->inst, store->inst))
            return true;
    return false;
}

Stretch find_stretch(Arena *arena, Linearizer *linearizer, const uint32_t *numbers, Inst *first,
                     const Inst *earliest, bool reuses) {
    Stretch stretch = {.numbers = numbers};
    size_t end = 0, stores = 0;

    for (Inst *inst = first; inst && stretch.steps.count < MAX_STEPS; inst = inst->next) {
        StretchStep step = {.inst = inst, .kind = only_waits_for_results(inst) ? STEP_WAIT : STEP_ARITHMETIC};
        bool is_plain = is_plain_access(inst);
        if (is_plain && inst->op == IR_STORE) {
            step.kind = STEP_STORE;
            step.extent.bytes = inst->memory.bytes;
            if (++stores > MAX_STORES || !linear_address(linearizer, inst, &step.extent.address))
                break;
        } else if (!is_plain && step.kind != STEP_WAIT && !is_arithmetic(inst)) {
            break;
        }
        VEC_PUSH(arena, &stretch.steps, step);
        if (is_plain && inst->op == IR_LOAD)
            classify_load(&stretch, linearizer, reuses ? find_source(inst, earliest) : NULL);
        end = is_plain ? stretch.steps.count : end;
    }
    stretch.steps.count = end;
    VEC_EACH (step, &stretch.steps)
        if (step->kind == STEP_STORE && is_overwritten(step, stretch.steps.items + end))
            step->kind = STEP_DEAD_STORE;
    return stretch;
}

// Loads and their addresses go to the order at once. Stores, and all that waits for a load, are put off to
// the end of the batch, and keep their order.
typedef struct {
    Arena *arena;
    Stretch *stretch;
    Insts put_off;
    unsigned words;
    bool is_pending[MAX_STEPS];   // by step: it is put off, or is a load of this batch
    bool is_held[LOCATION_COUNT]; // a register that cannot be renamed, and that something put off uses
} Batch;

static bool has_fixed_register(const Value *value) {
    return !is_freely_usable(value) && value->hint != NO_LOCATION;
}

static bool must_wait(const Batch *batch, const StretchStep *step) {
    EACH_ARG (arg, step->inst) {
        const StretchStep *source = step_of(batch->stretch, known_value(batch->stretch, arg->value));
        if (source && batch->is_pending[source - batch->stretch->steps.items])
            return true;
    }
    EACH_RESULT (result, step->inst)
        if (has_fixed_register(result) && batch->is_held[result->hint])
            return true;
    return step->kind == STEP_STORE || step->kind == STEP_ORDERED_LOAD;
}

static void put_off(Batch *batch, Inst *inst) {
    VEC_PUSH(batch->arena, &batch->put_off, inst);
    EACH_ARG (arg, inst)
        if (has_fixed_register(arg->value))
            batch->is_held[arg->value->hint] = true;
    EACH_RESULT (result, inst)
        if (has_fixed_register(result))
            batch->is_held[result->hint] = true;
}

static void end_batch(Batch *batch) {
    VEC_EACH (inst, &batch->put_off)
        VEC_PUSH(batch->arena, &batch->stretch->order, *inst);
    *batch = (Batch){batch->arena, batch->stretch, .words = 0};
}

// Returns whether the step is a load that has to be waited for anew.
static bool add_to_batch(Batch *batch, const StretchStep *step) {
    bool is_late = must_wait(batch, step),
         is_load = step->kind == STEP_FREE_LOAD || step->kind == STEP_ORDERED_LOAD;
    bool waits = is_load && (is_late || !batch->words);
    if (is_late)
        put_off(batch, step->inst);
    else
        VEC_PUSH(batch->arena, &batch->stretch->order, step->inst);
    batch->is_pending[step - batch->stretch->steps.items] = is_late || step->inst->op == IR_LOAD;
    batch->words += is_load ? step->inst->result_count : 0;
    return waits;
}

// The loads between one store and the next.
typedef struct {
    bool follows_store, has_loads, reaches_memory, still_waits;
} Round;

static void end_round(Round *round, SavedWaits *saved) {
    if (round->follows_store && round->has_loads && !round->still_waits)
        ++*(round->reaches_memory ? &saved->for_memory : &saved->for_cache);
    *round = (Round){.follows_store = true};
}

SavedWaits order_stretch(Arena *arena, Stretch *stretch, unsigned words) {
    Batch batch = {arena, stretch, .words = 0};
    SavedWaits saved = {0};
    Round round = {0};
    stretch->order = (Insts){0};
    VEC_EACH (step, &stretch->steps) {
        if (step->kind < STEP_KNOWN_LOAD)
            round.still_waits |= add_to_batch(&batch, step);
        if (step->inst->op == IR_STORE) {
            end_round(&round, &saved);
            if (batch.words >= words)
                end_batch(&batch);
        } else if (is_plain_access(step->inst)) {
            round.has_loads = true;
            round.reaches_memory |= !step->is_cached;
        }
    }
    end_round(&round, &saved);
    end_batch(&batch);
    return saved;
}
