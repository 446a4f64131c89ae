// Runs the probes and the samples on an sm_90 GPU, and prints a digest of each one's results.
// Given a folder, it also writes the probes' whole results there, for test_hardware to show differences.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "support/hardware.h"
#include "support/sass.h"
#include "validator/gpu/gpu.h"

static Error error;

static void require(bool succeeded) {
    if (succeeded)
        return;
    fprintf(stderr, "record: %s\n", error.message);
    exit(1);
}

#define CALL(...) require(DRIVER_CALL(&gpu->driver, &error, __VA_ARGS__))

typedef struct {
    uint64_t *before, *after;
    size_t words;
} Contents;

static Contents *run_on_gpu(Arena *arena, Gpu *gpu, const Cubin *cubin, const Launch *launch) {
    GpuModule *module;
    const CubinFunction *kernel;
    void *function;
    require(gpu_load(arena, gpu, cubin, &module, &error));
    require(launch_find_kernel(launch, cubin, &kernel, &error));
    CALL(cuModuleGetFunction, &function, module->handle, kernel->name);
    Contents *contents = NEW(arena, Contents, launch->buffers.count);
    uint64_t *addresses = NEW(arena, uint64_t, launch->buffers.count);
    for (size_t i = 0; i < launch->buffers.count; i++) {
        size_t words = (launch->buffers.items[i].size + 7) / 8;
        contents[i] = (Contents){NEW_RAW(arena, uint64_t, words), NEW_RAW(arena, uint64_t, words), words};
        CALL(cuMemAlloc_v2, &addresses[i], words * 8);
        buffer_generate(&launch->buffers.items[i], addresses, 0, (uint8_t *)contents[i].before, words * 8);
        CALL(cuMemcpyHtoD_v2, addresses[i], contents[i].before, words * 8);
    }
    Bytes parameters = launch_parameters(arena, launch, kernel, addresses);
    void **arguments = NEW(arena, void *, kernel->parameters.count);
    for (size_t i = 0; i < kernel->parameters.count; i++)
        arguments[i] = (void *)(parameters.data + kernel->parameters.items[i].offset);
    const uint32_t *grid = launch->grid, *block = launch->block;

    if (launch->cooperative)
        CALL(cuLaunchCooperativeKernel, function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
             launch->shared_bytes, NULL, arguments);
    else
        CALL(cuLaunchKernel, function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
             launch->shared_bytes, NULL, arguments, NULL);
    require(driver_check(&gpu->driver, gpu->driver.cuCtxSynchronize(), launch->kernel, &error));
    for (size_t i = 0; i < launch->buffers.count; i++) {
        CALL(cuMemcpyDtoH_v2, contents[i].after, addresses[i], contents[i].words * 8);
        CALL(cuMemFree_v2, addresses[i]);
    }
    return contents;
}

static void record_probes(Gpu *gpu, const ProbeSet *set, const char *folder) {
    Arena *arena = test_arena();
    Launch launch = probe_launch(set);
    const Contents *results = run_on_gpu(arena, gpu, probe_cubin(set, 90), &launch);
    for (size_t i = 0; i < set->count; i++)
        printf("@\t%s\t%016" PRIx64 "\n", set->probes[i].text,
               probe_digest(results->after + i * PROBE_CASES));
    if (folder)
        require(file_replace(arena, arena_printf(arena, "%s/%s.bin", folder, set->name),
                             (Bytes){(const uint8_t *)results->after, results->words * 8}, NULL, &error));
}

static void record_sample(Gpu *gpu, const Sample *sample) {
    const Cubin *cubin = sample_cubin(sample, 90);
    Arena *arena = arena_child(test_arena());
    const Contents *contents = run_on_gpu(arena, gpu, cubin, &sample->launch);
    uint64_t digest = 0;
    for (size_t i = 0; i < sample->launch.buffers.count; i++)
        for (size_t word = 0; word < contents[i].words; word++)
            digest += change_digest(i, word * 8, contents[i].before[word], contents[i].after[word]);
    printf("@\t%s\t%016" PRIx64 "\n", sample->name, digest);
    arena_free(arena);
}

// Kernels print too, so each line of the record starts with a mark.
int main(int argc, char **argv) {
    Gpu *gpu;
    setvbuf(stdout, NULL, _IOLBF, 0);
    require(gpu_open(test_arena(), &gpu, &error));
    printf("@\t# From `make record-hardware` on an %s.\n", gpu->name);
    record_probes(gpu, &ptx_probes, argc > 1 ? argv[1] : NULL);
    Samples samples = hardware_samples();
    VEC_EACH (sample, &samples)
        record_sample(gpu, sample);
    record_probes(gpu, &sass_probes, argc > 1 ? argv[1] : NULL);
    return 0;
}
