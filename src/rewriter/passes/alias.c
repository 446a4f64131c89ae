// The compiler keeps a load after every store that might reach the same bytes. Behind a test that none does,
// loads are issued together, repeated ones go, and so do stores that are overwritten.
#include "rewriter/analysis/forecast.h"
#include "rewriter/ir/fork.h"
#include "rewriter/ir/graph.h"
#include "rewriter/passes/alias_stretch.h"
#include "rewriter/passes/pass.h"

// These take about as long as so many plain instructions. A wait is for one round trip.
enum { LOAD_COST = 2, STORE_COST = 6, MEMORY_WAIT_COST = 10, CACHE_WAIT_COST = 3 };
// A stretch must save this many times the cost of its test, and all together this share of the time.
enum { LEAST_RETURN = 2 };
#define LEAST_SHARE 0.15
enum { MAX_STRETCHES = 32, MAX_COPIED = 2048, TEST_REGISTERS = 3, MAX_PREDICATES = 6 };

typedef struct {
    Function *function;
    const Target *target;
    Arena *arena;
    const uint32_t *numbers;
    Linearizer *linearizer;
    const Values *live_out;
    // For the block in hand. By value: the number after that of its last reader, or 0. By number: what is
    // live after that instruction.
    uint32_t *life_ends;
    Pressure *live_after;
    uint32_t *marks, mark; // by value
    VEC(Stretch) stretches;
    size_t copied, removed, waits;
    double saved;
} Planner;

static void count_value(Pressure *pressure, const Value *value, int change) {
    if (value->def && !(value->def->effects & EFFECT_STACK)) {
        pressure->general += value->file == FILE_GENERAL ? change : 0;
        pressure->predicates += value->file == FILE_PREDICATE ? change : 0;
    }
}

static bool lives_past(const Planner *planner, const Value *value, const Inst *inst) {
    return planner->life_ends[value->id] > planner->numbers[inst->id] + 1;
}

// Blocks are taken in the order of their numbers, so what an earlier one left in `life_ends` has ended.
static void find_lives(Planner *planner, const BasicBlock *block) {
    uint32_t start = planner->numbers[block->first->id];
    Pressure live = {0};
    VEC_EACH (value, &planner->live_out[block->id]) {
        planner->life_ends[(*value)->id] = planner->numbers[block->last->id] + 2;
        count_value(&live, *value, 1);
    }
    for (const Inst *inst = block->last; inst && inst->op != IR_PHI; inst = inst->previous) {
        planner->live_after[planner->numbers[inst->id]] = live;
        EACH_RESULT (result, inst)
            count_value(&live, result, planner->life_ends[result->id] > start ? -1 : 0);
        EACH_ARG (arg, inst)
            if (planner->life_ends[arg->value->id] <= start) {
                planner->life_ends[arg->value->id] = planner->numbers[inst->id] + 1;
                count_value(&live, arg->value, 1);
            }
    }
}

static void forget_lives(Planner *planner, const BasicBlock *block) {
    VEC_EACH (value, &planner->live_out[block->id])
        planner->life_ends[(*value)->id] = 0;
}

static Inst *last_of(const Stretch *stretch) {
    return stretch->steps.items[stretch->steps.count - 1].inst;
}

static bool is_live(const Planner *planner, const Stretch *stretch, const Value *value) {
    return planner->marks[value->id] == planner->mark || lives_past(planner, value, last_of(stretch));
}

static void make_live(Planner *planner, const Stretch *stretch, const Value *value, Pressure *live) {
    count_value(live, value, !is_live(planner, stretch, value));
    planner->marks[value->id] = planner->mark;
}

static bool has_room(const Planner *planner, Pressure live, unsigned more) {
    return live.general + more <= values_allowed(planner->function, planner->target) &&
           live.predicates <= MAX_PREDICATES;
}

// Whether there are registers for the new order, and for the test before it.
static bool fits(Planner *planner, const Stretch *stretch) {
    Pressure live = planner->live_after[planner->numbers[last_of(stretch)->id]];
    planner->mark++;
    VEC_EACH (step, &stretch->steps)
        for (unsigned i = 0; step->kind == STEP_KNOWN_LOAD && i < step->inst->result_count; i++)
            if (is_live(planner, stretch, step->inst->results[i])) {
                count_value(&live, step->inst->results[i], -1);
                make_live(planner, stretch, step->values[i], &live);
            }
    for (size_t i = stretch->order.count; i-- > 0;) {
        const Inst *inst = stretch->order.items[i];
        bool is_needed = inst->effects;
        if (!has_room(planner, live, 1))
            return false;
        EACH_RESULT (result, inst)
            if (is_live(planner, stretch, result)) {
                count_value(&live, result, -1);
                is_needed = true;
            }
        for (unsigned arg = 0; is_needed && arg < inst->arg_count; arg++)
            make_live(planner, stretch, known_value(stretch, inst->args[arg].value), &live);
    }
    // At the test, the inputs of both versions are live.
    VEC_EACH (step, &stretch->steps)
        EACH_ARG (arg, step->inst)
            if (!step_of(stretch, arg->value))
                make_live(planner, stretch, arg->value, &live);
    return has_room(planner, live, TEST_REGISTERS);
}

typedef struct {
    Stretch stretch;
    unsigned removed, waits, saved; // `saved` is zero when it is of no use
    unsigned cost;
} Candidate;

// With the largest batches that fit.
static Candidate weigh(Planner *planner, Stretch stretch) {
    static const unsigned batch_words[] = {32, 16, 12, 8, 6, 4, 2, 1};
    unsigned loads = 0, stores = 0, cost = overlap_test_cost(&stretch.test, planner->linearizer);
    bool is_possible = stretch.test.count && planner->copied + stretch.steps.count <= MAX_COPIED;
    VEC_EACH (step, &stretch.steps) {
        loads += step->kind == STEP_KNOWN_LOAD;
        stores += step->kind == STEP_DEAD_STORE;
    }
    for (size_t i = 0; is_possible && i < COUNT_OF(batch_words); i++) {
        SavedWaits waits = order_stretch(planner->arena, &stretch, batch_words[i]);
        unsigned saved = LOAD_COST * loads + STORE_COST * stores + MEMORY_WAIT_COST * waits.for_memory +
                         CACHE_WAIT_COST * waits.for_cache;
        if (saved < LEAST_RETURN * cost && !is_forced(planner->target, PASS_ALIAS))
            break;
        if (fits(planner, &stretch))
            return (Candidate){stretch, loads + stores, waits.for_memory + waits.for_cache, saved, cost};
    }
    return (Candidate){.stretch = stretch};
}

static bool is_at_hand(const Planner *planner, const Linear *form, const Inst *point) {
    for (const Term *term = form->terms; term < form->terms + form->count; term++)
        if (is_in_register(term->value) && planner->life_ends[term->value->id] <= planner->numbers[point->id])
            return false;
    return true;
}

// Looking through other blocks finds more strides, and serves if the values that are no longer live cancel
// out.
static Stretch find_best_stretch(Planner *planner, Inst *first, const Inst *earliest, bool reuses) {
    set_linear_point(planner->linearizer, first, true);
    Stretch stretch =
        find_stretch(planner->arena, planner->linearizer, planner->numbers, first, earliest, reuses);
    bool serves = true;
    for (const Span *span = stretch.test.spans; span < stretch.test.spans + stretch.test.count; span++)
        serves &= is_at_hand(planner, &span->origin, first) && is_at_hand(planner, &span->stride, first);
    if (serves)
        return stretch;
    set_linear_point(planner->linearizer, first, false);
    return find_stretch(planner->arena, planner->linearizer, planner->numbers, first, earliest, reuses);
}

// Values that are kept for reuse may be what leaves no room.
static Candidate candidate_from(Planner *planner, Inst *first, const Inst *earliest) {
    Candidate candidate = weigh(planner, find_best_stretch(planner, first, earliest, true));
    if (candidate.saved || !candidate.stretch.test.count)
        return candidate;
    return weigh(planner, find_best_stretch(planner, first, earliest, false));
}

// A stretch that starts at the loads before the store saves their wait too, but its addresses may not rest on
// them.
static Candidate choose_stretch(Planner *planner, Inst *store, const Inst *earliest) {
    Inst *load = first_load_before(store, earliest);
    Candidate late = candidate_from(planner, store, load);
    Candidate early = load == store ? late : candidate_from(planner, load, load);
    return early.saved && (!late.saved || early.saved + late.cost > late.saved + early.cost) ? early : late;
}

static void plan_block(Planner *planner, const BasicBlock *block) {
    const Inst *earliest = block->first;
    find_lives(planner, block);
    for (Inst *inst = block->first; inst && planner->stretches.count < MAX_STRETCHES; inst = inst->next) {
        if (inst->op != IR_STORE || !is_plain_access(inst))
            continue;
        Candidate candidate = choose_stretch(planner, inst, earliest);
        if (candidate.saved) {
            VEC_PUSH(planner->arena, &planner->stretches, candidate.stretch);
            planner->copied += candidate.stretch.steps.count;
            planner->removed += candidate.removed;
            planner->waits += candidate.waits;
            planner->saved +=
                block_frequency(block) * (candidate.saved - MIN(candidate.cost, candidate.saved));
        }
        inst = candidate.stretch.steps.count ? last_of(&candidate.stretch) : inst;
        earliest = inst->next;
    }
    forget_lives(planner, block);
}

// A loop in a kernel that polls memory may be waiting for another thread, and is left alone.
// And where `merge` has acted, guarded stores may be those that it keeps for pointers that are close, which
// seldom run.
static bool may_have_stretch(const Target *target, const BasicBlock *block, bool is_merged) {
    bool has_stored = false, has_load_after_store = false;
    if (block->loop_depth && target->keeps_occupancy)
        return false;
    EACH_INST (inst, block) {
        if (is_merged && inst->op == IR_STORE && inst->guard)
            return false;
        has_load_after_store |= has_stored && inst->op == IR_LOAD && is_plain_access(inst);
        has_stored |= inst->op == IR_STORE && is_plain_access(inst);
    }
    return has_load_after_store;
}

// `copies` is by value, for the results of the stretch.
static Value *copy_of(Value *const *copies, const Fork *fork, Value *value) {
    return value->def && value->def->block == fork->original ? copies[value->id] : value;
}

static void copy_inst(Planner *planner, const Stretch *stretch, const Fork *fork, const Inst *inst,
                      Value **copies) {
    Inst model = *inst;
    model.origin = NULL;
    model.results = NEW(planner->arena, Value *, inst->result_count);
    for (unsigned i = 0; i < inst->result_count; i++) {
        const Value *result = inst->results[i];
        Value *copy = model.results[i] = copies[result->id] = new_value(planner->function, result->file);
        copy->slot = result->slot;
        copy->hint = result->hint;
    }
    Inst *copy = new_inst(planner->function, &model);
    insert_inst(fork->version, fork->version->last, copy);
    EACH_ARG (arg, copy) {
        Value *value = copy_of(copies, fork, known_value(stretch, inst->args[arg - copy->args].value));
        if (value != arg->value)
            set_arg(arg, value);
    }
}

static void apply_stretch(Planner *planner, const Stretch *stretch, Value **copies) {
    Function *function = planner->function;
    Inst *first = stretch->steps.items[0].inst, *last = last_of(stretch);
    Builder builder = builder_before(function, first);
    set_linear_point(planner->linearizer, first, false);
    Fork fork =
        fork_block(function, first, last, build_overlap_test(&stretch->test, planner->linearizer, &builder));
    VEC_EACH (inst, &stretch->order)
        copy_inst(planner, stretch, &fork, *inst, copies);
    EACH_INST (inst, fork.original)
        EACH_RESULT (result, inst)
            join_values(function, &fork, result, copy_of(copies, &fork, known_value(stretch, result)));
}

static bool apply_if_worthwhile(Planner *planner, Remarks *remarks) {
    Function *function = planner->function;
    Finding *finding = add_remark(remarks, PASS_ALIAS, planner->stretches.items[0].steps.items[0].inst,
                                  "loads wait for stores that might reach the same bytes",
                                  "declare the pointers __restrict__, or keep the values in local variables");
    finding->gain = planner->saved / (insts_run(function) + planner->saved);
    finding->declined =
        !is_forced(planner->target, PASS_ALIAS) && finding->gain < least_gain(planner->target, LEAST_SHARE);
    if (finding->declined) {
        finding->outcome = "a test that they do not would save too little";
        return false;
    }
    // From the last, so that each stretch still has the inputs that it was planned with.
    Value **copies = NEW(planner->arena, Value *, function->value_count);
    for (size_t i = planner->stretches.count; i-- > 0;)
        apply_stretch(planner, &planner->stretches.items[i], copies);
    update_graph(function);
    finding->fixed = true;
    finding->outcome = arena_printf(
        remarks->arena, "behind a test that they do not, saved %zu of the waits and %zu of the accesses",
        planner->waits, planner->removed);
    return true;
}

static Planner planner_begin(Function *function, const Target *target) {
    Arena *arena = arena_child(function->arena);
    const uint32_t *numbers = number_insts(arena, function);
    return (Planner){function,
                     target,
                     arena,
                     numbers,
                     linearizer_begin(arena, function, numbers),
                     find_live_out(arena, function),
                     NEW(arena, uint32_t, function->value_count),
                     NEW(arena, Pressure, function->inst_count),
                     .marks = NEW(arena, uint32_t, function->value_count)};
}

bool pass_alias(Function *function, const Target *target, Remarks *remarks) {
    Planner planner = {0};
    bool is_merged = passes_that_acted(&remarks->findings) & 1U << PASS_MERGE;
    // Once the allocator has failed twice, the other passes' work matters more than this one's. And the
    // fallback for misaligned pointers runs too seldom to be worth more code.
    if (target->register_margin > 1 || !target->may_assume_alignment)
        return false;
    EACH_BLOCK (block, function)
        if (may_have_stretch(target, block, is_merged)) {
            planner = planner.arena ? planner : planner_begin(function, target);
            plan_block(&planner, block);
        }
    bool changed = planner.stretches.count && apply_if_worthwhile(&planner, remarks);
    if (planner.arena)
        arena_free(planner.arena);
    return changed;
}
