// compare_builds A.cubin B.cubin [A.cubin B.cubin]...: each pair is one source built for two architectures.
// Runs each kernel of both on the same made-up launches in the emulator, and compares what they wrote.
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "validator/runs/made_up.h"

enum { STEP_BUDGET = 100000, MAX_LAUNCHES = 4 * LAUNCH_STYLES };

// In order of weight: a kernel's result is the weightiest of its launches'.
typedef enum {
    RESULT_OTHER_SOURCE,
    RESULT_UNDECIDED,
    RESULT_SAME,
    RESULT_RACE,
    RESULT_DIFFERENT,
    RESULT_COUNT
} Result;

typedef struct {
    Arena *arena;
    const Cubin *cubins[VERSIONS];
    Emulator *emulators[VERSIONS];
} Pair;

typedef struct {
    DeviceMemory *memory; // NULL when the run did not end
    bool strayed;         // it made a misaligned or stray access, as no correct launch does
} Run;

static Run run_build(Arena *arena, const Pair *pair, const MadeUpLaunch *made_up, Side side,
                     uint32_t undefined_word) {
    EmulatedLaunch launch;
    RunResult result;
    DeviceMemory *memory = made_up_prepare(arena, made_up, side, &launch);
    launch.step_budget = STEP_BUDGET;
    launch.undefined_word = undefined_word;
    emulator_run(pair->emulators[side], &launch, memory, &result);
    bool is_stuck =
        result.outcome == RUN_UNSUPPORTED || (result.outcome == RUN_FAULTED && result.fault != FAULT_TRAP);
    if (is_stuck && !made_up->number)
        printf("%s [sm_%d] stops: %s\n", launch.function->name, pair->cubins[side]->sm, result.message);
    return (Run){result.outcome == RUN_FINISHED ? memory : NULL, result.tolerated != 0};
}

// Then two correct builds may differ.
static bool is_ill_defined(Arena *arena, const Pair *pair, const MadeUpLaunch *made_up, Side side, Run run) {
    uint64_t address;
    DeviceMemory *again = run_build(arena, pair, made_up, side, 0xdeadbeef).memory;
    return run.strayed || !again || memory_find_difference(run.memory, again, &address);
}

static bool is_double_nan(uint64_t bits) {
    return (bits & INT64_MAX) > UINT64_C(0x7ff) << 52;
}

static Result compare_launch(Arena *arena, const Pair *pair, const MadeUpLaunch *made_up) {
    Run runs[VERSIONS] = {run_build(arena, pair, made_up, A, 0), run_build(arena, pair, made_up, B, 0)};
    uint64_t words[VERSIONS];
    uint64_t address;
    if (!runs[A].memory || !runs[B].memory)
        return RESULT_UNDECIDED;
    if (!memory_find_difference(runs[A].memory, runs[B].memory, &address))
        return memory_written(arena, runs[A].memory).count ? RESULT_SAME : RESULT_UNDECIDED;
    if (is_ill_defined(arena, pair, made_up, A, runs[A]) || is_ill_defined(arena, pair, made_up, B, runs[B]))
        return RESULT_UNDECIDED;
    address -= address % sizeof *words;
    for (Side side = A; side < VERSIONS; side++)
        memory_load(runs[side].memory, address, &words[side], sizeof *words);
    // Which NaN's payload survives depends on the order of the operands, which is the compiler's choice.
    if (is_double_nan(words[A]) && is_double_nan(words[B]))
        return RESULT_UNDECIDED;
    printf("%s differs: %s, %s: 0x%016" PRIx64 " and 0x%016" PRIx64 "\n", made_up->recipe->kernels[A]->name,
           made_up_text(arena, made_up), made_up_address_text(arena, made_up, address), words[A], words[B]);
    return RESULT_DIFFERENT;
}

// The same threads, one to a block, so that they run one after another.
static MadeUpLaunch serialised(MadeUpLaunch launch) {
    for (size_t axis = 0; axis < COUNT_OF(launch.grid); axis++) {
        launch.grid[axis] *= launch.block[axis];
        launch.block[axis] = 1;
    }
    return launch;
}

static Result compare_kernel(const Pair *pair, const char *name) {
    Arena *arena = arena_child(pair->arena);
    ValidationOptions options = {0};
    LaunchRecipe recipe = launch_recipe(arena, pair->cubins, name, &options);
    Result result = RESULT_UNDECIDED;
    for (uint32_t number = 0; number < MAX_LAUNCHES; number++) {
        if (result == RESULT_DIFFERENT || (result == RESULT_SAME && number >= LAUNCH_STYLES))
            break;
        MadeUpLaunch made_up = launch_make_up(arena, &recipe, number, false);
        // Two builds order their accesses differently, which shows when threads share addresses.
        if (made_up.pointers == POINTERS_ALIASED)
            continue;
        Result of_launch = compare_launch(arena, pair, &made_up);
        // Made-up pitches can make rows overlap, and then the order of a warp's stores decides.
        MadeUpLaunch serial = serialised(made_up);
        if (of_launch == RESULT_DIFFERENT && compare_launch(arena, pair, &serial) == RESULT_SAME)
            of_launch = RESULT_RACE;
        result = MAX(result, of_launch);
    }
    if (result == RESULT_UNDECIDED)
        printf("%s is undecided\n", name);
    arena_free(arena);
    return result;
}

// Libraries such as CUB pick other tile sizes for each architecture, and the launch bounds give that away.
static bool has_one_source(const CubinFunction *a, const CubinFunction *b) {
    return volume(a->resources.max_threads) == volume(b->resources.max_threads);
}

static bool compare_cubins(Arena *arena, char *const paths[VERSIONS], size_t counts[RESULT_COUNT],
                           Error *error) {
    Cubin cubins[VERSIONS];
    Pair pair = {arena, {&cubins[A], &cubins[B]}, {0}};
    for (Side side = A; side < VERSIONS; side++) {
        Bytes image;
        if (!file_read(arena, paths[side], &image, error) || !cubin_open(arena, image, &cubins[side], error))
            return false;
        pair.emulators[side] = emulator_open(arena, &cubins[side]);
    }
    VEC_EACH (function, &cubins[A].functions) {
        const CubinFunction *other = find_function(&cubins[B], function->name);
        if (function->is_kernel && other)
            counts[has_one_source(function, other) ? compare_kernel(&pair, function->name)
                                                   : RESULT_OTHER_SOURCE]++;
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc % 2 == 0) {
        fputs("usage: compare_builds A.cubin B.cubin [A.cubin B.cubin]...\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    size_t counts[RESULT_COUNT] = {0};
    for (int i = 1; i < argc; i += 2) {
        Arena arena = {0};
        Error error;
        bool compared = compare_cubins(&arena, argv + i, counts, &error);
        arena_free(&arena);
        if (!compared) {
            fprintf(stderr, "%s\n", error.message);
            return 2;
        }
    }
    static const char *const labels[] = {"other launch bounds", "undecided", "same",
                                         "same only thread by thread", "different"};
    for (Result result = 0; result < RESULT_COUNT; result++)
        printf("%s: %zu%s", labels[result], counts[result], result + 1 < RESULT_COUNT ? ", " : "\n");
    return counts[RESULT_DIFFERENT] != 0;
}
