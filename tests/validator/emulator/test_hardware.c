// The emulator's results, for the builds of every architecture, against those recorded on a Hopper GPU.
// With HARDWARE_RESULTS set to the folder that `record` wrote, a failure shows the operands.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "support/hardware.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/runs/emulated_launch.h"

enum { LEAST_OLDER_SAMPLES = 45 }; // some have no build before sm_90

static Bytes read_whole(const char *path) {
    Bytes contents;
    Error error;
    if (!file_read(test_arena(), path, &contents, &error))
        fail_msg("%s", error.message);
    return contents;
}

static uint64_t recorded_digest(const char *name) {
    static Bytes record;
    if (!record.data)
        record = read_whole(HARDWARE_FOLDER "/sm_90.tsv");
    const char *key = arena_printf(test_arena(), "\n%s\t", name),
               *line = strstr((const char *)record.data, key);
    if (!line)
        fail_msg("%s is not on record: run `make record-hardware`", name);
    return line ? strtoull(line + strlen(key), NULL, 16) : 0;
}

static PreparedLaunch *prepare(Arena *arena, Emulator *emulator, const Cubin *cubin, const Launch *launch) {
    PreparedLaunch *prepared;
    Error error;
    if (!launch_prepare(arena, emulator, cubin, launch, &prepared, &error))
        fail_msg("%s", error.message);
    return prepared;
}

static void show_differences(const ProbeSet *set, size_t index, const Launch *launch,
                             const uint64_t *results) {
    const char *folder = getenv("HARDWARE_RESULTS");
    if (!folder)
        return;
    const uint8_t *recorded = read_whole(arena_printf(test_arena(), "%s/%s.bin", folder, set->name)).data;
    const uint64_t *operands = (const uint64_t *)launch->buffers.items[1].bytes.data;
    unsigned count = 0;
    for (size_t i = 0; i < PROBE_CASES; i++) {
        const uint64_t *triple = operands + (set->probes[index].kind * PROBE_CASES + i) * 3;
        uint64_t expected = load_bytes(recorded + (index * PROBE_CASES + i) * 8, 8);
        // Ever fewer, so that later kinds of difference show too.
        if (expected != results[i] && (++count, !(count & (count - 1))))
            printf("  %" PRIx64 " %" PRIx64 " %" PRIx64 ": GPU %016" PRIx64 ", emulator %016" PRIx64 "\n",
                   triple[0], triple[1], triple[2], expected, results[i]);
    }
}

static bool probe_agrees(const ProbeSet *set, size_t index, Emulator *emulator,
                         const PreparedLaunch *prepared) {
    enum { BLOCKS = PROBE_CASES / PROBE_THREADS };
    uint64_t blocks[BLOCKS], results[PROBE_CASES];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = index * BLOCKS + i;
    EmulatedLaunch launch = prepared->launch;
    launch.clusters = blocks;
    launch.cluster_count = BLOCKS;
    RunResult result;
    emulator_run(emulator, &launch, prepared->memory, &result);
    memory_load(prepared->memory, prepared->addresses[0] + index * sizeof results, results, sizeof results);
    if (result.outcome == RUN_FINISHED && probe_digest(results) == recorded_digest(set->probes[index].text))
        return true;
    printf("%s %zu: %s %s\n", set->name, index, set->probes[index].text, result.message);
    show_differences(set, index, prepared->source, results);
    return false;
}

static void check_probes(const ProbeSet *set, int sm) {
    Arena *arena = arena_child(test_arena());
    const Cubin *cubin = probe_cubin(set, sm);
    Launch launch = probe_launch(set);
    Emulator *emulator = emulator_open(arena, cubin);
    const PreparedLaunch *prepared = prepare(arena, emulator, cubin, &launch);
    unsigned failures = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->probes[i].first_sm <= sm)
            failures += !probe_agrees(set, i, emulator, prepared);
    arena_free(arena);
    assert_int_equal(failures, 0);
}

static void ptx_operations_agree(void **state) {
    check_probes(&ptx_probes, *(const int *)*state);
}

static void sass_forms_agree(void **state) {
    (void)state;
    check_probes(&sass_probes, 90);
}

static uint64_t written_digest(Arena *arena, const PreparedLaunch *prepared) {
    uint64_t digest = 0, next = 0;
    MemoryRanges ranges = memory_written(arena, prepared->memory);
    VEC_EACH (range, &ranges)
        for (next = MAX(next, range->address / 8 * 8); next < range->address + range->size; next += 8) {
            size_t buffer;
            uint64_t before, after;
            if (!prepared_find_buffer(prepared, next, &buffer))
                continue;
            uint64_t offset = next - prepared->addresses[buffer];
            buffer_generate(&prepared->source->buffers.items[buffer], prepared->addresses, offset,
                            (uint8_t *)&before, 8);
            memory_load(prepared->memory, next, &after, 8);
            digest += change_digest(buffer, offset, before, after);
        }
    return digest;
}

static bool sample_agrees(const Cubin *cubin, const Sample *sample, uint64_t digest) {
    Arena *arena = arena_child(test_arena());
    Emulator *emulator = emulator_open(arena, cubin);
    const PreparedLaunch *prepared = prepare(arena, emulator, cubin, &sample->launch);
    RunResult result;
    emulator_run(emulator, &prepared->launch, prepared->memory, &result);
    bool agrees = result.outcome == RUN_FINISHED && written_digest(arena, prepared) == digest;
    if (!agrees)
        printf("%s differs %s\n", sample->name, result.message);
    arena_free(arena);
    return agrees;
}

static void samples_agree(void **state) {
    int sm = *(const int *)*state;
    unsigned compared = 0, failures = 0;
    Samples samples = hardware_samples();
    VEC_EACH (sample, &samples) {
        const Cubin *cubin = sample_cubin(sample, sm);
        // That one stores a shared address, which starts at 0x400 only from sm_90.
        if (!cubin || (sm < 90 && !strcmp(sample->name, "shared_dynamic")))
            continue;
        compared++;
        failures += !sample_agrees(cubin, sample, recorded_digest(sample->name));
    }
    assert_int_equal(failures, 0);
    assert_true(compared >= (sm >= 90 ? samples.count : LEAST_OLDER_SAMPLES));
}

#define ON(function, sm)                                                                                     \
    {                                                                                                        \
#function " on sm_" #sm, function, NULL, NULL, &(int) {                                              \
            sm                                                                                               \
        }                                                                                                    \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        ON(ptx_operations_agree, 35),  ON(ptx_operations_agree, 61),  ON(ptx_operations_agree, 70),
        ON(ptx_operations_agree, 75),  ON(ptx_operations_agree, 80),  ON(ptx_operations_agree, 90),
        ON(ptx_operations_agree, 100), ON(ptx_operations_agree, 120), cmocka_unit_test(sass_forms_agree),
        ON(samples_agree, 35),         ON(samples_agree, 50),         ON(samples_agree, 90),
        ON(samples_agree, 100),        ON(samples_agree, 120),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
