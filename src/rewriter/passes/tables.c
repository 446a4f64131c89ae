// Arrays on the stack that are only copies, of parameters or of literals, are read where they came from. The
// stores that made the copy are then dead.
#include "rewriter/passes/stack/lookups.h"
#include "rewriter/passes/stack/pressure.h"
#include "rewriter/passes/stack/selection.h"
#include "rewriter/passes/stack/stack.h"

// The tables that have been chosen so far.
typedef struct {
    const Target *target;
    FrameCosts costs; // its total is what is left after they go
    Pressures pressures;
    const bool *is_written; // by byte
    Lookup *lookups;        // by access; with NO_METHOD where the access stays
    uint8_t *temporaries;   // by access
    bool *is_variable;      // by word: it holds a run-time value, and a variable follows its stores
} Chosen;

static bool indexes(const Frame *frame, const FrameAccess *access, const FrameArray *array) {
    return is_indexed(access) && frame->array_of[access->first / 4] == array;
}

// False when some load has no method.
static bool plan_table(Chosen *chosen, const FrameArray *array, double *saving) {
    const FrameCosts *costs = &chosen->costs;
    const Frame *frame = costs->frame;
    *saving = 0;
    VEC_EACH (access, &frame->accesses) {
        *saving += local_cost(costs, access, array->first_word, array->end_word);
        if (!indexes(frame, access, array))
            continue;
        Lookup lookup = plan_lookup(costs, chosen->is_written, access);
        if (!lookup.method)
            return false;
        *saving -= lookup.cost * frequency_of(costs, access);
        chosen->lookups[access - frame->accesses.items] = lookup;
    }
    return true;
}

static void drop_table(Chosen *chosen, const FrameArray *array) {
    const Frame *frame = chosen->costs.frame;
    memset(chosen->is_variable + array->first_word, false, array->end_word - array->first_word);
    for (size_t i = 0; i < frame->accesses.count; i++)
        if (indexes(frame, &frame->accesses.items[i], array)) {
            chosen->lookups[i].method = NO_METHOD;
            chosen->temporaries[i] = 0;
        }
}

static void mark_variables(Chosen *chosen, const Lookup *lookup) {
    for (uint32_t place = 0; place < place_count(lookup->load); place++)
        for (unsigned part = 0; part < words_of(lookup->load); part++)
            chosen->is_variable[start_of(lookup->load, place) / 4 + part] |=
                needs_variable(lookup, place, part);
}

// Takes the registers, predicates and constant memory that the table's lookups need, if they are free.
static bool reserve_for_table(Chosen *chosen, const FrameArray *array) {
    const Frame *frame = chosen->costs.frame;
    Function *function = frame->function;
    Bytes constants = function->appended_constants;
    if (!chosen->pressures.at)
        chosen->pressures = find_pressures(frame->arena, function);
    for (size_t i = 0; i < frame->accesses.count; i++) {
        const FrameAccess *load = &frame->accesses.items[i];
        Lookup *lookup = &chosen->lookups[i];
        if (!indexes(frame, load, array))
            continue;
        unsigned predicates = predicates_needed(lookup);
        if (predicates > free_predicates(&chosen->pressures, load) ||
            (lookup->method == FROM_NEW_TABLE && !place_new_table(lookup, &constants)))
            return false;
        chosen->temporaries[i] = lookup->method == BY_SELECTING ? predicates - 1 : predicates;
        mark_variables(chosen, lookup);
    }
    bool is_all = array->first_word == 0 && array->end_word == frame->words;
    if (pressure_with(frame, &chosen->pressures, chosen->is_variable, chosen->temporaries) >
        room_for_values(frame, chosen->target, function->register_budget, is_all))
        return false;
    function->appended_constants = constants;
    return true;
}

static bool consider_table(Chosen *chosen, const FrameArray *array, Remarks *remarks) {
    double saving;
    if (array->has_indexed_store || !plan_table(chosen, array, &saving))
        return false;
    Finding *finding = add_remark(
        remarks, PASS_TABLES, array->inst,
        "every thread copies a parameter or a table of literals to its stack",
        "index the parameter itself (__grid_constant__), or declare the table static const at file scope");
    finding->gain = MAX(saving, 0.0) / chosen->costs.total;
    finding->declined = saving <= 0 && !is_forced(chosen->target, PASS_TABLES);
    finding->fixed = !finding->declined && reserve_for_table(chosen, array);
    finding->outcome = finding->fixed ? "read from its source"
                       : finding->declined
                           ? "lanes read different entries so often that the copy is faster"
                           : "too few registers, predicates or bytes of constant memory are free";
    chosen->costs.total -= finding->fixed ? saving : 0;
    return finding->fixed;
}

static void redirect_access(FrameEdit *edit, const FrameAccess *access, void *lookups) {
    const Lookup *lookup = (const Lookup *)lookups + (access - edit->frame->accesses.items);
    if (lookup->method)
        build_lookup(edit, lookup);
    for (unsigned part = 0; access->is_store && part < words_of(access); part++)
        if (edit->is_variable[access->first / 4 + part])
            store_to_variable(edit, access, part);
}

static const bool *find_written_bytes(const Frame *frame) {
    bool *is_written = NEW(frame->arena, bool, 4 * (size_t)frame->words);
    VEC_EACH (store, &frame->accesses)
        if (store->is_store)
            memset(is_written + store->first, true, store->last - store->first + store->bytes);
    return is_written;
}

static bool read_from_sources(Frame *frame, const Target *target, Remarks *remarks) {
    bool has_candidate = false, any = false;
    VEC_EACH (array, &frame->arrays)
        has_candidate |= !array->has_indexed_store;
    if (!has_candidate)
        return false;
    find_frame_contents(frame);
    Chosen chosen = {target,
                     find_frame_costs(frame),
                     .is_written = find_written_bytes(frame),
                     .lookups = NEW(frame->arena, Lookup, frame->accesses.count),
                     .temporaries = NEW(frame->arena, uint8_t, frame->accesses.count),
                     .is_variable = NEW(frame->arena, bool, frame->words)};
    for (size_t i = 0; i < considered_arrays(frame); i++)
        if (consider_table(&chosen, &frame->arrays.items[i], remarks))
            any = true;
        else
            drop_table(&chosen, &frame->arrays.items[i]);
    if (any) {
        edit_accesses(frame, chosen.is_variable, true, redirect_access, chosen.lookups);
        shrink_frame(frame->function, target);
    }
    return any;
}

bool pass_tables(Function *function, const Target *target, Remarks *remarks) {
    return run_frame_pass(function, target, remarks, read_from_sources);
}
