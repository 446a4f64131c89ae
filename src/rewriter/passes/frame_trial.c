#include "rewriter/passes/frame_trial.h"

#include "rewriter/analysis/cost.h"
#include "rewriter/ir/clone.h"
#include "rewriter/passes/repack.h"
#include "rewriter/passes/stack/hoist.h"
#include "rewriter/passes/stack/pressure.h"
#include "rewriter/passes/stack/relocate.h"
#include "rewriter/target/occupancy.h"

// A trial takes as long as a pass, so it is kept for large gains and small frames.
static const double LEAST_GAIN = 0.1;
enum { MAX_TRIED_WORDS = 96 };
// Of its time, a kernel that gives up warps may be expected to keep this share at most.
static const double MOST_TIME_AFTER_TRADE = 0.75;
enum { SMALLEST_USUAL_BLOCK = 128 };

// The register count with which the words fit, or UINT32_MAX.
static uint32_t try_move(const Frame *frame, const Target *target, const bool *is_moved, bool hoists) {
    Arena *scratch = arena_child(frame->arena);
    Function *copy = clone_function(scratch, frame->function);
    Pressures pressures = find_pressures(scratch, copy);
    uint32_t first_new_id = copy->inst_count, registers = copy->register_budget;
    move_to_registers(analyse_frame(scratch, copy), is_moved, &pressures);
    if (hoists)
        hoist_selects(copy, first_new_id);
    clear_up(copy, target);
    Pressure needed = find_pressures(scratch, copy).most;
    arena_free(scratch);
    while (needed.general > room_for_values(frame, target, registers, is_whole_frame(frame, is_moved))) {
        if (registers >= target->trading_ceiling)
            return UINT32_MAX;
        registers = MIN((uint32_t)align_up(registers + 1, REGISTER_STEP), target->trading_ceiling);
    }
    return needed.predicates <= PT ? registers : UINT32_MAX;
}

// For the hinted block, or else for the usual size that loses most.
static double penalty_for(const Function *function, const Target *target, uint32_t registers) {
    Resources before = function->resources, after = before;
    after.registers = registers;
    uint32_t declared = declared_threads(&before), dynamic = target->plan->contract.dynamic_shared_bytes;
    uint32_t largest = target->threads ? target->threads : declared ? declared : MAX_BLOCK_THREADS;
    uint32_t smallest = target->threads ? largest : MIN(largest, (uint32_t)SMALLEST_USUAL_BLOCK);
    double penalty = 1;
    for (uint32_t threads = largest; threads >= smallest; threads /= 2) {
        uint32_t warps = resident_warps(function->arch, &after, threads, dynamic);
        if (warps)
            penalty = MAX(
                penalty, occupancy_penalty(resident_warps(function->arch, &before, threads, dynamic), warps));
    }
    return penalty;
}

// Trip counts are guesses, so a deeper loop that gains nothing may be what takes the time.
static bool serves_deepest_loop(const Frame *frame, const bool *is_moved) {
    uint32_t depth = 0;
    VEC_EACH (access, &frame->accesses)
        if (is_moved[access->first / 4])
            depth = MAX(depth, access->inst->block->loop_depth);
    const double *frequency = find_frequencies(frame->arena, frame->function);
    EACH_BLOCK (block, frame->function)
        if (block->loop_depth > depth && frequency[block->id] >= 1)
            return false;
    return true;
}

Room make_room(const Frame *frame, const Target *target, const bool *is_moved, double gain, bool is_forced) {
    Function *function = frame->function;
    uint32_t words = 0;
    bool selects = false;
    for (uint32_t word = 0; word < frame->words; word++) {
        words += is_moved[word];
        selects |= is_moved[word] && frame->array_of[word];
    }
    if (words > MAX_TRIED_WORDS || (gain < LEAST_GAIN && !is_forced))
        return NO_ROOM;
    uint32_t plain = try_move(frame, target, is_moved, false);
    uint32_t hoisted =
        selects && plain > function->register_budget ? try_move(frame, target, is_moved, true) : plain;
    uint32_t registers = MIN(plain, hoisted);
    if (registers == UINT32_MAX)
        return NO_ROOM;
    if (registers > function->register_budget && !is_forced &&
        ((1 - gain) * penalty_for(function, target, registers) > MOST_TIME_AFTER_TRADE ||
         !serves_deepest_loop(frame, is_moved)))
        return NO_ROOM;
    function->register_budget = registers;
    return hoisted < plain ? ROOM_IF_HOISTED : ROOM_AS_IT_IS;
}
