// Private arrays and spills into shared memory, one bank for each thread. Needs the frame analysis and a
// block size, which the kernel then tests on entry unless its own launch bounds enforce it.
#include <stdlib.h>

#include "rewriter/budget.h"
#include "rewriter/passes/passes.h"
#include "rewriter/passes/relocate.h"
#include "rewriter/target/launch.h"
#include "rewriter/target/occupancy.h"

// What a plain run assumes when it only points out the opportunity.
enum { TYPICAL_THREADS = 128 };
enum { PROLOGUE_INSTRUCTIONS = 10 };

// An array, or one word that only fixed offsets reach.
typedef struct {
    uint32_t first_word, end_word;
    const FrameArray *array;
    const char *doubt;
    double saving;
} Piece;

typedef struct {
    VEC(Piece) pieces; // the most saving for their size first; the first `chosen` are moved
    size_t chosen;
    uint32_t element, columns;
    uint32_t start; // of the new area, before any dynamic shared memory is added
    bool is_after_dynamic;
    Resources resources;
    double gain;
} Placement;

static int best_first(const void *first, const void *second) {
    const Piece *a = first, *b = second;
    double difference = a->saving / (a->end_word - a->first_word) - b->saving / (b->end_word - b->first_word);
    return difference != 0 ? (difference > 0 ? -1 : 1) : (int)a->first_word - (int)b->first_word;
}

static void list_pieces(const Rewriter *rewriter, const Costs *costs, const char *const *doubts,
                        Placement *placement) {
    const Frame *frame = costs->frame;
    double *saving = NEW(rewriter->scratch, double, frame->words);
    VEC_EACH (access, &frame->accesses) {
        uint32_t first = access->first / 4, words = is_indexed(access) ? 1 : words_of(access);
        double cost = shared_access_cost(access, placement->element) * frequency_of(costs, access);
        for (uint32_t word = first; word < first + words; word++)
            saving[word] += (local_cost(costs, access, 0, frame->words) - cost) / words;
    }
    for (uint32_t word = 0; word < frame->words;) {
        int32_t number = frame->array_of[word];
        const FrameArray *array = number < 0 ? NULL : &frame->arrays.items[number];
        Piece piece = {word, array ? array->end_word : word + 1, array, array ? doubts[number] : NULL, 0};
        for (; word < piece.end_word; word++)
            piece.saving += saving[word];
        if (frame->is_used[piece.first_word] && !piece.doubt)
            VEC_PUSH(rewriter->scratch, &placement->pieces, piece);
    }
    if (placement->pieces.count)
        qsort(placement->pieces.items, placement->pieces.count, sizeof(Piece), best_first);
}

// Not where the driver launches no larger block anyway.
static bool needs_block_test(const Kernel *kernel, uint32_t threads) {
    return threads != declared_threads(&kernel->resources) && threads != MAX_BLOCK_THREADS;
}

// Takes as many pieces as pay for the occupancy that they cost, or with `takes_all` as many as fit.
static Placement choose(const Rewriter *rewriter, const Costs *costs, const char *const *doubts,
                        uint32_t threads, uint32_t element, bool is_after_dynamic, bool takes_all) {
    const Kernel *kernel = rewriter->kernel;
    const LaunchContract *contract = &rewriter->plan->contract;
    Placement placement = {.element = element,
                           .columns = (uint32_t)align_up(threads, 4 * WARP_LANES / element),
                           .is_after_dynamic = is_after_dynamic};
    // Dynamic shared memory starts where the old section ended, so the new area goes after it, a word further
    // to make up for the rounding of its size.
    placement.start =
        (uint32_t)align_up(MAX(kernel->resources.shared_bytes, kernel->function->shared_start), 16) +
        (placement.is_after_dynamic ? 4 : 0);
    list_pieces(rewriter, costs, doubts, &placement);
    Resources resources = kernel->resources;
    resources.shared_bytes = placement.start;
    uint32_t before =
        resident_warps(kernel->arch, &kernel->resources, threads, contract->dynamic_shared_bytes);
    unsigned prologue = PROLOGUE_INSTRUCTIONS + (needs_block_test(kernel, threads) ? BLOCK_TEST_LENGTH : 0);
    double cost = costs->total + prologue * COST_ARITHMETIC;
    size_t taken = 0;
    VEC_EACH (piece, &placement.pieces) {
        Resources larger = resources;
        larger.shared_bytes += 4 * (piece->end_word - piece->first_word) * placement.columns;
        uint32_t after = resident_warps(kernel->arch, &larger, threads, contract->dynamic_shared_bytes);
        if (larger.shared_bytes > shared_budget(rewriter) || !after)
            continue;
        resources = larger;
        cost -= piece->saving;
        placement.pieces.items[taken++] = *piece;
        double gain = 1 - cost * occupancy_penalty(before, after) / costs->total;
        // The last few words are worth moving at a small loss, because then the stack pointer's register is
        // free.
        if (!placement.chosen || gain > placement.gain - 1e-3 || takes_all) {
            placement.chosen = taken;
            placement.gain = gain;
            placement.resources = resources;
        }
    }
    return placement;
}

static Placement choose_best(const Rewriter *rewriter, const Costs *costs, const char *const *doubts,
                             uint32_t threads, bool takes_all) {
    Placement best =
        choose(rewriter, costs, doubts, threads, 4, may_use_shared_memory(rewriter->kernel), takes_all);
    for (uint32_t element = 2; element; element /= 2) {
        Placement other = choose(rewriter, costs, doubts, threads, element, best.is_after_dynamic, takes_all);
        if (other.chosen && (!best.chosen || other.gain > best.gain))
            best = other;
    }
    return best;
}

// Elements smaller than a word share it with other warps, never with other lanes, so each lane keeps its
// bank.
static void build_column(Builder *builder, const SharedLayout *layout, const uint32_t shape[3],
                         unsigned scratch) {
    unsigned base = layout->base, thread = scratch + 2, warps_in_word = 4 / layout->element;
    build_thread_index(builder, thread, shape, scratch);
    if (layout->element == 4) {
        build_shift_left(builder, base, thread, 2);
        return;
    }
    build_and(builder, base, thread, WARP_LANES - 1);
    build_shift_left(builder, base, base, 2);
    build_extract(builder, scratch, thread, 5, 27, false);
    build_and(builder, scratch + 1, scratch, warps_in_word - 1);
    build_multiply_add(builder, base, scratch + 1, from_immediate(layout->element), base);
    build_and(builder, scratch, scratch, ~(warps_in_word - 1));
    build_multiply_add(builder, base, scratch, from_immediate(WARP_LANES * layout->element), base);
}

static bool move_to_shared(Rewriter *rewriter, Frame *frame, const Placement *placement,
                           uint32_t register_limit) {
    Kernel saved = snapshot(rewriter);
    FrameEdit change = frame_edit_begin(rewriter, frame);
    Home *homes = NEW(rewriter->scratch, Home, frame->words);
    uint32_t place = 0;
    for (const Piece *piece = placement->pieces.items; piece < placement->pieces.items + placement->chosen;
         piece++)
        for (uint32_t word = piece->first_word; word < piece->end_word; word++)
            homes[word] = (Home){HOME_SHARED, place++};
    Resources *resources = &rewriter->kernel->resources;
    *resources = placement->resources;
    bool is_tested = needs_block_test(rewriter->kernel, rewriter->threads);
    const uint32_t *shape = is_tested ? rewriter->plan->contract.block : resources->required_threads;
    SharedLayout layout = {take_temporary(&change), placement->start, placement->columns, placement->element};
    Builder prologue = builder_begin(rewriter->scratch, rewriter->kernel->arch, NULL);
    build_column(&prologue, &layout, shape, change.scratch);
    build_add_shared_window(&prologue, layout.base, change.scratch);
    if (placement->is_after_dynamic)
        build_add_dynamic_shared(&prologue, layout.base, change.scratch);
    change.failed |= !builder_insert_before(&prologue, &change.edit, 0);
    relocate_accesses(&change, homes, &layout);
    if (!frame_edit_finish(&change, &saved, register_limit))
        return false;
    if (is_tested)
        memcpy(rewriter->assumptions.block, shape, sizeof rewriter->assumptions.block);
    return true;
}

static const char *find_obstacle(const Rewriter *rewriter, const Placement *placement) {
    const Kernel *kernel = rewriter->kernel;
    if (placement->is_after_dynamic && kernel->arch->family == FAMILY_FERMI)
        return "the kernel has shared memory, and on sm_30 the end of its dynamic part cannot be found";
    const char *obstacle = obstacle_to_more_shared(rewriter);
    if (obstacle || !placement->chosen)
        return obstacle ? obstacle : "it does not fit";
    bool is_enforced = rewriter->threads ? !needs_block_test(kernel, rewriter->threads)
                                         : declared_threads(&kernel->resources) != 0;
    return is_enforced ? NULL : obstacle_to_versions(kernel);
}

static Finding *add_shared_finding(Rewriter *rewriter, const Frame *frame, const Placement *placement) {
    const FrameArray *array = placement->chosen ? placement->pieces.items[0].array : frame->arrays.items;
    if (array)
        return add_array_finding(rewriter, PASS_SHARED, array);
    return add_finding(rewriter, PASS_SHARED, frame->accesses.items[0].index,
                       "registers are spilled to local memory",
                       "ease the launch bounds, or keep some of the state in shared memory");
}

static void apply(Rewriter *rewriter, Frame *frame, const Placement *placement, Finding *finding) {
    const Kernel *kernel = rewriter->kernel;
    uint32_t dynamic = rewriter->plan->contract.dynamic_shared_bytes, words = 0;
    uint32_t warps = resident_warps(kernel->arch, &placement->resources, rewriter->threads, dynamic);
    uint32_t limit = register_budget_for(rewriter, &placement->resources, warps);
    for (size_t i = 0; i < placement->chosen; i++)
        words += placement->pieces.items[i].end_word - placement->pieces.items[i].first_word;
    uint32_t frame_words = frame->words;
    finding->fixed = move_to_shared(rewriter, frame, placement, limit);
    finding->outcome =
        finding->fixed
            ? arena_printf(
                  rewriter->arena,
                  "moved %u of the frame's %u bytes to shared memory, for blocks of up to %u threads",
                  4 * words, 4 * frame_words, rewriter->threads)
            : "not moved to shared memory: no register is free for its address";
    rewriter->register_budget = finding->fixed ? limit : rewriter->register_budget;
}

// Returns whether it failed to move a part of what it could have moved.
static bool consider_frame(Rewriter *rewriter, bool takes_all) {
    Frame *frame = analyse_frame(rewriter);
    if (!frame || !frame->accesses.count)
        return false;
    const Costs *costs = costs_of(frame);
    const char **doubts = NEW(rewriter->scratch, const char *, frame->arrays.count), *doubt = NULL;
    for (size_t i = 0; i < frame->arrays.count && !is_forced(rewriter, PASS_SHARED); i++) {
        doubts[i] = reason_to_stay(costs, &frame->arrays.items[i]);
        doubt = doubts[i] ? doubts[i] : doubt;
    }
    Placement placement = choose_best(rewriter, costs, doubts,
                                      rewriter->threads ? rewriter->threads : TYPICAL_THREADS, takes_all);
    Finding *finding = add_shared_finding(rewriter, frame, &placement);
    finding->gain = MAX(placement.gain, 0.0);
    if (placement.chosen)
        doubt = placement.gain <= least_gain(rewriter, WORTHWHILE_GAIN) && !is_forced(rewriter, PASS_SHARED)
                    ? "too little would be saved for the occupancy and the cache that it takes"
                    : NULL;
    const char *obstacle = doubt ? doubt : find_obstacle(rewriter, &placement);
    finding->declined = doubt;
    finding->needs_contract = !obstacle && !rewriter->threads;
    if (obstacle)
        finding->outcome = arena_printf(rewriter->arena, "not moved to shared memory: %s", obstacle);
    else if (finding->needs_contract)
        finding->outcome = "it could move to shared memory if the block size were given with --block";
    else
        apply(rewriter, frame, &placement, finding);
    return !obstacle && !finding->needs_contract && !finding->fixed &&
           placement.chosen < placement.pieces.count;
}

void pass_shared(Rewriter *rewriter) {
    bool is_forced_pass = is_forced(rewriter, PASS_SHARED);
    if (!consider_frame(rewriter, is_forced_pass) || is_forced_pass)
        return;
    // A kernel at its register limit has none for the new address, unless the whole frame goes and frees the
    // stack pointer.
    rewriter->findings->count--;
    consider_frame(rewriter, true);
}
