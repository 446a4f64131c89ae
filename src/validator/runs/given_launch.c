#include "validator/runs/given_launch.h"

#include <inttypes.h>

#include "base/random.h"
#include "validator/runs/emulated_launch.h"

// A block is all or nothing, so the first may take this many times the budget.
enum { FIRST_BLOCK_ALLOWANCE = 16 };

typedef struct {
    const ValidationOptions *options;
    const Launch *launch;
    Testbed *testbed;
    VEC(uint64_t) clusters; // none: the whole grid
    PreparedLaunch *prepared;
} Sample;

static bool run_sample(Sample *sample, Side side, uint64_t budget, uint32_t undefined_word, Run *run,
                       Error *error) {
    Emulator *emulator = sample->testbed->emulators[side];
    if (!launch_prepare(sample->testbed->arena, emulator, sample->testbed->cubins[side], sample->launch,
                        &sample->prepared, error))
        return false;
    EmulatedLaunch *launch = &sample->prepared->launch;
    launch->clusters = sample->clusters.count ? sample->clusters.items : NULL;
    launch->cluster_count = sample->clusters.count;
    launch->step_budget = budget;
    launch->undefined_word = undefined_word;
    run->memory = sample->prepared->memory;
    emulator_run(emulator, launch, run->memory, &run->result);
    return true;
}

static uint64_t blocks_per_cluster(const Sample *sample) {
    return cluster_blocks(sample->testbed->edits.code[A].function);
}

// The first cluster, the last, and one from each of the equal stretches between them.
static void choose_clusters(Sample *sample, uint64_t count) {
    uint64_t total = volume(sample->launch->grid) / blocks_per_cluster(sample);
    Random random = {sample->options->seed};
    sample->clusters.count = 0;
    for (uint64_t i = 0; i < count && count < total; i++) {
        uint64_t stretch = total / count, cluster = i * stretch + random_next(&random) % stretch;
        VEC_PUSH(sample->testbed->arena, &sample->clusters,
                 i == 0           ? 0
                 : i == count - 1 ? total - 1
                                  : cluster);
    }
}

// The first block tells how many fit the budget. A cooperative launch needs all of its blocks.
static bool run_leader(Sample *sample, Run *run, Error *error) {
    uint64_t budget = sample->options->step_budget, limit = FIRST_BLOCK_ALLOWANCE * budget;
    if (sample->launch->cooperative)
        return run_sample(sample, A, limit, UNDEFINED_WORD, run, error);
    choose_clusters(sample, 1);
    if (!run_sample(sample, A, limit, UNDEFINED_WORD, run, error))
        return false;
    uint64_t count =
        MIN(budget / MAX(1, run->result.steps), volume(sample->launch->grid) / blocks_per_cluster(sample));
    // Later blocks may be far longer than the first.
    for (bool fits = run->result.outcome != RUN_FINISHED || count < 2; !fits;) {
        choose_clusters(sample, count);
        if (!run_sample(sample, A, limit, UNDEFINED_WORD, run, error))
            return false;
        fits = run->result.outcome != RUN_OUT_OF_BUDGET || count == 1;
        count = MAX(1, MIN(count / 2, run->result.blocks_finished / blocks_per_cluster(sample)));
    }
    return true;
}

static const char *describe_bytes(Arena *arena, const Sample *sample, const Run runs[VERSIONS],
                                  uint64_t address) {
    size_t index;
    if (!prepared_find_buffer(sample->prepared, address, &index))
        return arena_printf(arena, "a variable of the module, at 0x%" PRIx64 ": A has 0x%02x; B has 0x%02x",
                            address, (unsigned)run_load(&runs[A], address, 1),
                            (unsigned)run_load(&runs[B], address, 1));
    const Buffer *buffer = &sample->launch->buffers.items[index];
    size_t size = buffer->type->size;
    address -= (address - sample->prepared->addresses[index]) % size;
    return buffer_describe_difference(arena, buffer, address - sample->prepared->addresses[index],
                                      run_load(&runs[A], address, size), run_load(&runs[B], address, size));
}

static bool explain_difference(Arena *arena, Sample *sample, const Run runs[VERSIONS],
                               RunDifference difference, uint64_t address, Comparison *comparison,
                               Error *error) {
    comparison->verdict = difference == RUNS_UNSUPPORTED ? VERDICT_UNDECIDED : VERDICT_DIFFERENT;
    if (difference != RUNS_WRITE_OTHER_BYTES) {
        comparison->detail = runs_failure_text(arena, &runs[A], &runs[B]);
        return true;
    }
    comparison->detail = describe_bytes(arena, sample, runs, address);
    Run again;
    if (!run_sample(sample, A, follower_budget(&runs[A]), ~(uint32_t)UNDEFINED_WORD, &again, error))
        return false;
    if (run_load(&again, address, 1) != run_load(&runs[A], address, 1)) {
        comparison->verdict = VERDICT_UNDECIDED;
        comparison->detail =
            arena_printf(arena, "A's result rests on uninitialised values (%s)", comparison->detail);
    }
    return true;
}

static const char *leader_failure_text(Arena *arena, const RunResult *result) {
    if (result->outcome == RUN_OUT_OF_BUDGET)
        return arena_printf(arena, "A still runs after %" PRIu64 " steps; --steps raises the budget",
                            result->steps);
    return arena_printf(arena, "%s: %s",
                        result->outcome == RUN_FAULTED ? "A faults on this launch"
                                                       : "the emulator cannot run A",
                        result->message);
}

static bool compare_sample(Arena *arena, Sample *sample, Comparison *comparison, Error *error) {
    Run runs[VERSIONS];
    if (!run_leader(sample, &runs[A], error))
        return false;
    const RunResult *result = &runs[A].result;
    *comparison = (Comparison){.backend = BACKEND_EMULATOR,
                               .blocks_run = result->blocks_finished,
                               .grid_blocks = volume(sample->launch->grid),
                               .steps = result->steps,
                               .stand_ins = result->ran};
    if (result->outcome != RUN_FINISHED) {
        comparison->verdict = VERDICT_UNDECIDED;
        comparison->detail = leader_failure_text(arena, result);
        return true;
    }
    if (!run_sample(sample, B, follower_budget(&runs[A]), UNDEFINED_WORD, &runs[B], error))
        return false;
    testbed_credit(sample->testbed, BY_LAUNCH);
    comparison->edits = edits_coverage(&sample->testbed->edits);
    comparison->bytes_compared = run_written_bytes(&runs[A]);
    uint64_t address = 0;
    RunDifference difference = runs_compare(&runs[A], &runs[B], &address);
    return difference == RUNS_AGREE ||
           explain_difference(arena, sample, runs, difference, address, comparison, error);
}

bool compare_given_launch(Arena *arena, Testbed *testbed, const ValidationOptions *options,
                          const Launch *launch, Comparison *comparison, Error *error) {
    Sample sample = {.options = options, .launch = launch, .testbed = testbed};
    return compare_sample(arena, &sample, comparison, error);
}
