// Small arrays that are indexed at run time, into registers: a load becomes a tree of selects, and a store
// a guarded move for each place. Needs the frame analysis; keeps occupancy.
#include "rewriter/passes/passes.h"
#include "rewriter/passes/relocate.h"

// Selects lengthen the chain of dependences, which the model does not see, so they must win clearly.
static const double REQUIRED_ADVANTAGE = 1.5;

// Returns why the array cannot be moved, or NULL with the costs of its accesses as they are and would be.
static const char *estimate(const Costs *costs, const FrameArray *array, double *before, double *after) {
    *before = *after = 0;
    VEC_EACH (access, &costs->frame->accesses) {
        double cost = local_cost(costs, access, array->first_word, array->end_word);
        if (cost > 0 && register_access_length(access) < 0)
            return access->memory.bytes < 4 ? "its elements are smaller than a register"
                                            : "it is too long for a chain of selects";
        *before += cost;
        *after +=
            cost > 0 ? frequency_of(costs, access) * register_access_length(access) * COST_ARITHMETIC : 0;
    }
    return NULL;
}

static bool move_array(Rewriter *rewriter, Frame *frame, const FrameArray *array) {
    Kernel saved = snapshot(rewriter);
    FrameEdit change = frame_edit_begin(rewriter, frame);
    Home *homes = NEW(rewriter->scratch, Home, frame->words);
    for (uint32_t word = array->first_word; word < array->end_word; word++)
        homes[word] = (Home){HOME_REGISTER, take_temporary(&change)};
    relocate_accesses(&change, homes, NULL);
    return frame_edit_finish(&change, &saved, rewriter->register_budget);
}

static bool consider_array(Rewriter *rewriter, Frame *frame, const FrameArray *array) {
    const Costs *costs = costs_of(frame);
    double before, after;
    const char *obstacle = estimate(costs, array, &before, &after), *doubt = reason_to_stay(costs, array);
    Finding *finding = add_array_finding(rewriter, PASS_ARRAYS, array);
    finding->gain = obstacle ? 0 : MAX(before - after, 0.0) / costs->total;
    if (!doubt &&
        (before < REQUIRED_ADVANTAGE * after || finding->gain <= least_gain(rewriter, WORTHWHILE_GAIN)))
        doubt = before < WORTHWHILE_GAIN * costs->total
                    ? "it is seldom used"
                    : "selecting among registers would cost more than it saves";
    finding->declined = !obstacle && doubt && !is_forced(rewriter, PASS_ARRAYS);
    if (obstacle || finding->declined) {
        finding->outcome =
            arena_printf(rewriter->arena, "not moved to registers: %s", obstacle ? obstacle : doubt);
        return false;
    }
    finding->fixed = move_array(rewriter, frame, array);
    finding->outcome = finding->fixed ? "moved to registers" : "not moved to registers: too few are free";
    return finding->fixed;
}

void pass_arrays(Rewriter *rewriter) {
    visit_arrays(rewriter, consider_array);
}
