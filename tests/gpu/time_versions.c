// Compares and times versions of kernels in one GPU context, for scripts/bench.py.
// usage: time_versions LAUNCH REFERENCE OTHER... [-- LAUNCH REFERENCE OTHER...]...
// Prints a line for each cubin: path, median ms, spread, and "same" or the difference, separated by tabs.
#include <stdio.h>

#include "base/file.h"
#include "validator/gpu/gpu.h"
#include "validator/launch/launch_file.h"

static bool load(Arena *arena, Gpu *gpu, const char *path, GpuModule **module, Error *error) {
    Bytes image;
    Cubin *cubin = NEW(arena, Cubin, 1);
    return file_read(arena, path, &image, error) && cubin_open(arena, image, cubin, error) &&
           gpu_load(arena, gpu, cubin, module, error);
}

static bool measure(Arena *arena, Gpu *gpu, const char *launch, char **paths, size_t count, Error *error) {
    Launches launches;
    GpuModule **modules = NEW(arena, GpuModule *, count);
    Comparison *comparisons = NEW(arena, Comparison, count);
    Timing *timings = NEW(arena, Timing, count);
    GpuTrial *trial;
    for (size_t i = 0; i < count; i++)
        if (!load(arena, gpu, paths[i], &modules[i], error))
            return false;
    if (!launches_read(arena, launch, 0, &launches, error) ||
        !gpu_trial_begin(arena, modules[0], &launches.items[0], &trial, error))
        return false;
    for (size_t i = 1; i < count; i++) {
        if (!gpu_trial_compare(trial, modules[i], &comparisons[i], error))
            return false;
        if (gpu->lost)
            return FAIL(error, SASSFIX_DEVICE_ERROR, "%s: %s", paths[i], comparisons[i].detail);
    }
    if (!gpu_trial_time(trial, (const GpuModule *const *)modules, count, DEFAULT_TIMING_ROUNDS, timings,
                        error))
        return false;
    for (size_t i = 0; i < count; i++)
        printf("%s\t%f\t%f\t%s\n", paths[i], timings[i].median_ms, timings[i].spread,
               comparisons[i].detail ? comparisons[i].detail : "same");
    return true;
}

typedef struct {
    Arena arena;
    char **arguments;
} Run;

static bool measure_all(void *context, Error *error) {
    Run *run = context;
    Gpu *gpu;
    if (!gpu_open(&run->arena, &gpu, error))
        return false;
    printf("%s\n", gpu->name);
    for (char **group = run->arguments; *group;) {
        size_t count = 0;
        while (group[count] && strcmp(group[count], "--") != 0)
            count++;
        if (count < 2)
            return FAIL(error, SASSFIX_BAD_INPUT, "each group needs a launch file and a cubin");
        Arena *arena = arena_child(&run->arena);
        if (!measure(arena, gpu, group[0], group + 1, count - 1, error)) {
            error_add_context(error, "%s", group[0]);
            return false;
        }
        arena_free(arena);
        group += count + (group[count] != NULL);
    }
    return true;
}

int main(int argc, char **argv) {
    Run run = {.arguments = argv + MIN(argc, 1)};
    Error error;
    bool done = arena_guard(&run.arena, measure_all, &run, &error);
    arena_free(&run.arena);
    if (!done)
        fprintf(stderr, "time_versions: %s\n", error.message);
    return !done;
}
