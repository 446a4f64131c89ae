// Measures the emulator on one core: the first blocks of every workload, for three families.
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "support/hardware.h"
#include "support/sass.h"
#include "validator/runs/emulated_launch.h"

enum { LEAST_THREAD_STEPS = 100000, THREAD_STEPS = 20000000 };

static double processor_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Millions of thread-instructions a second, decoding and the making of inputs included. 0 for a launch too
// short to time.
static double measure(const Cubin *cubin, const Launch *launch) {
    uint64_t steps = 0;
    double start = processor_seconds();
    while (steps < THREAD_STEPS) {
        Arena *arena = arena_child(test_arena());
        Emulator *emulator = emulator_open(arena, cubin);
        PreparedLaunch *prepared;
        RunResult result = {0};
        Error error;
        if (launch_prepare(arena, emulator, cubin, launch, &prepared, &error))
            emulator_run(emulator, &prepared->launch, prepared->memory, &result);
        arena_free(arena);
        if (result.outcome != RUN_FINISHED || result.thread_steps < LEAST_THREAD_STEPS)
            return 0;
        steps += result.thread_steps;
    }
    return (double)steps / (processor_seconds() - start) * 1e-6;
}

int main(void) {
    enum { BLOCKS = 32 };
    static const int architectures[] = {35, 50, 90};
    double logarithms[COUNT_OF(architectures)] = {0};
    unsigned counts[COUNT_OF(architectures)] = {0};
    Samples samples = read_samples("samples/workloads/*.json", BLOCKS);
    printf("Million thread-instructions a second\n%-18s%8s%8s%8s\n", "", "sm_35", "sm_50", "sm_90");
    VEC_EACH (sample, &samples) {
        printf("%-18s", sample->name);
        for (size_t i = 0; i < COUNT_OF(architectures); i++) {
            const Cubin *cubin = sample_cubin(sample, architectures[i]);
            double rate = cubin ? measure(cubin, &sample->launch) : 0;
            logarithms[i] += rate ? log(rate) : 0;
            counts[i] += rate > 0;
            printf(rate ? "%8.0f" : "       -", rate);
        }
        putchar('\n');
    }
    printf("%-18s", "geometric mean");
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        printf("%8.0f", exp(logarithms[i] / counts[i]));
    putchar('\n');
    return 0;
}
