// Small arrays that are indexed at run time, into registers: a load becomes a tree of selects, and a store
// a guarded move for each place. Keeps occupancy.
#include "rewriter/passes/stack/pressure.h"
#include "rewriter/passes/stack/relocate.h"
#include "rewriter/passes/stack/selection.h"
#include "rewriter/passes/stack/stack.h"

// Selects lengthen the chain of dependences, which the model does not see, so they must win clearly.
static const double REQUIRED_ADVANTAGE = 1.5;

// The arrays that have been chosen so far.
typedef struct {
    const Target *target;
    FrameCosts costs; // its total is what is left after they move
    Pressures pressures;
    bool *is_moved;       // by word
    uint8_t *temporaries; // by access
} Chosen;

// Returns why the array cannot be moved, or NULL with the costs of its accesses as they are and would be.
static const char *estimate(const FrameCosts *costs, const FrameArray *array, double *before, double *after) {
    *before = *after = 0;
    VEC_EACH (access, &costs->frame->accesses) {
        double cost = local_cost(costs, access, array->first_word, array->end_word);
        if (cost > 0 && register_access_length(access) < 0)
            return access->bytes < 4 ? "its elements are smaller than a register"
                                     : "it is too long for a chain of selects";
        *before += cost;
        *after +=
            cost > 0 ? frequency_of(costs, access) * register_access_length(access) * COST_ARITHMETIC : 0;
    }
    return NULL;
}

// Returns whether the predicates suffice.
static bool set_chosen(Chosen *chosen, const FrameArray *array, bool is_chosen) {
    const Frame *frame = chosen->costs.frame;
    bool has_predicates = true;
    memset(chosen->is_moved + array->first_word, is_chosen, array->end_word - array->first_word);
    VEC_EACH (access, &frame->accesses) {
        if (!is_indexed(access) || frame->array_of[access->first / 4] != array)
            continue;
        unsigned depth = access->is_store ? 1 : selection_depth(access);
        chosen->temporaries[access - frame->accesses.items] = is_chosen ? depth - 1 : 0;
        has_predicates &= depth <= free_predicates(&chosen->pressures, access);
    }
    return has_predicates;
}

static bool choose_if_it_fits(Chosen *chosen, const FrameArray *array) {
    const Frame *frame = chosen->costs.frame;
    if (!chosen->pressures.at)
        chosen->pressures = find_pressures(frame->arena, frame->function);
    if (set_chosen(chosen, array, true) &&
        pressure_with(frame, &chosen->pressures, chosen->is_moved, chosen->temporaries) <=
            room_for_values(frame, chosen->target, frame->function->register_budget,
                            is_whole_frame(frame, chosen->is_moved)))
        return true;
    set_chosen(chosen, array, false);
    return false;
}

static bool consider_array(Chosen *chosen, const FrameArray *array, const char *doubt, Remarks *remarks) {
    FrameCosts *costs = &chosen->costs;
    double before, after;
    const char *obstacle = estimate(costs, array, &before, &after);
    Finding *finding = add_array_remark(remarks, PASS_ARRAYS, array);
    finding->gain = obstacle ? 0 : MAX(before - after, 0.0) / costs->total;
    if (!doubt &&
        (before < REQUIRED_ADVANTAGE * after || finding->gain <= least_gain(chosen->target, WORTHWHILE_GAIN)))
        doubt = before < WORTHWHILE_GAIN * costs->total
                    ? "it is seldom used"
                    : "selecting among registers would cost more than it saves";
    finding->declined = !obstacle && doubt && !is_forced(chosen->target, PASS_ARRAYS);
    if (obstacle || finding->declined) {
        finding->outcome =
            arena_printf(remarks->arena, "not moved to registers: %s", obstacle ? obstacle : doubt);
        return false;
    }
    finding->fixed = choose_if_it_fits(chosen, array);
    finding->outcome = finding->fixed ? "moved to registers" : "not moved to registers: too few are free";
    costs->total -= finding->fixed ? before - after : 0;
    return finding->fixed;
}

static bool move_arrays(Frame *frame, const Target *target, Remarks *remarks) {
    if (!frame->arrays.count)
        return false;
    Chosen chosen = {target, find_frame_costs(frame), .is_moved = NEW(frame->arena, bool, frame->words),
                     .temporaries = NEW(frame->arena, uint8_t, frame->accesses.count)};
    const char **doubts = find_reasons_to_stay(frame);
    bool any = false;
    for (size_t i = 0; i < considered_arrays(frame); i++)
        any |= consider_array(&chosen, &frame->arrays.items[i], doubts[i], remarks);
    if (any) {
        move_to_registers(frame, chosen.is_moved, &chosen.pressures);
        shrink_frame(frame->function, target);
    }
    return any;
}

bool pass_arrays(Function *function, const Target *target, Remarks *remarks) {
    return run_frame_pass(function, target, remarks, move_arrays);
}
