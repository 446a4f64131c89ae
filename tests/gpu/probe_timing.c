// Measures, on a GPU, the shortest safe distance of every pair of tests/support/pairs.h. Its argument is
// host.cu, compiled for that GPU. `make probe-timing` runs it, and docs/hazards.md describes what it prints.
#include <stdio.h>

#include "base/file.h"
#include "support/probe_code.h"
#include "support/probe_text.h"
#include "validator/gpu/gpu.h"

enum { PAIRS_AT_ONCE = 24, MULTIPROCESSOR_COUNT = 16, ONE_WARP_ROUNDS = 8, FULL_ROUNDS = 3, BLOCKS_EACH = 2 };
enum { MEMORY_ALIGNMENT = 1 << 26, SHORTFALLS_SHOWN = 20 };

typedef struct {
    Arena *arena;
    const char *host_path;
    Gpu *gpu;
    Cubin host;
    DeviceAddress failures, memory;
    int multiprocessors;
    unsigned unyielding_cycles; // the most that a long stall without a yield was never seen to fall short of
    size_t measured, shortfalls;
} Probe;

static void free_buffers(void *resource) {
    const Probe *probe = resource;
    probe->gpu->driver.cuMemFree_v2(probe->failures);
    probe->gpu->driver.cuMemFree_v2(probe->memory);
}

static bool open_probe(Probe *probe, Error *error) {
    Bytes image;
    if (!file_read(probe->arena, probe->host_path, &image, error) ||
        !cubin_open(probe->arena, image, &probe->host, error) || !gpu_open(probe->arena, &probe->gpu, error))
        return false;
    const Arch *arch = arch_find(probe->host.sm);
    if (!arch || arch->family < FAMILY_MAXWELL)
        return FAIL(error, SASSFIX_UNSUPPORTED, "there is no probe for sm_%d", probe->host.sm);
    // With a uniform base, either half of an address may be the shared register. That takes places 4 GiB
    // apart.
    uint64_t bytes = ((uint64_t)has_uniform_registers(arch) << 32) + 2 * (uint64_t)MEMORY_ALIGNMENT;
    const Driver *driver = &probe->gpu->driver;
    if (!DRIVER_CALL(driver, error, cuDeviceGetAttribute, &probe->multiprocessors, MULTIPROCESSOR_COUNT, 0) ||
        !DRIVER_CALL(driver, error, cuMemAlloc_v2, &probe->failures, PAIRS_AT_ONCE * sizeof(Failures)) ||
        !DRIVER_CALL(driver, error, cuMemAlloc_v2, &probe->memory, bytes))
        return false;
    arena_defer(probe->arena, free_buffers, probe);
    return true;
}

static bool build_cubin(Arena *arena, const Probe *probe, const Pair *pairs, size_t count, Cubin *cubin,
                        Error *error) {
    uint32_t exit_offset;
    FunctionUpdate update = {.code = probe_kernel(arena, pairs, count, &exit_offset),
                             .resources = probe->host.functions.items[0].resources};
    update.resources.registers = PROBE_REGISTERS;
    update.resources.frame_bytes = update.resources.stack_bytes = PROBE_FRAME;
    update.resources.shared_bytes = PROBE_SHARED;
    VEC_PUSH(arena, &update.places, (OffsetPair){0, 0});
    VEC_EACH (offset, &probe->host.functions.items[0].pinned)
        VEC_PUSH(arena, &update.instructions, (OffsetPair){*offset, *offset});
    VEC_PUSH(arena, &update.added_exits, exit_offset);
    return cubin_write(arena, &probe->host, &update, &cubin->image, error);
}

// Runs the pairs with one warp, which issues as early as it may, and then with the GPU full.
static bool run_pairs(Arena *arena, Probe *probe, const Pair *pairs, size_t count, Failures *failures,
                      Error *error) {
    const Driver *driver = &probe->gpu->driver;
    Cubin *cubin = NEW(arena, Cubin, 1);
    GpuModule *module;
    void *function;
    unsigned rounds[] = {ONE_WARP_ROUNDS, FULL_ROUNDS}, blocks[] = {1, BLOCKS_EACH * probe->multiprocessors},
             threads[] = {WARP_LANES, PROBE_BLOCK};
    uint64_t zero = 0, memory = align_up(probe->memory, MEMORY_ALIGNMENT);
    memset(failures, 0, count * sizeof(Failures));
    if (!build_cubin(arena, probe, pairs, count, cubin, error) ||
        !gpu_load(arena, probe->gpu, cubin, &module, error) ||
        !DRIVER_CALL(driver, error, cuModuleGetFunction, &function, module->handle, "probe") ||
        !DRIVER_CALL(driver, error, cuMemcpyHtoD_v2, probe->failures, failures, count * sizeof(Failures)))
        return false;
    for (int i = 0; i < 2 && blocks[i]; i++) {
        void *arguments[] = {&probe->failures, &memory, &rounds[i], &zero, &zero};
        if (!DRIVER_CALL(driver, error, cuLaunchKernel, function, blocks[i], 1, 1, threads[i], 1, 1, 0, NULL,
                         arguments, NULL))
            return false;
    }
    return DRIVER_CALL(driver, error, cuMemcpyDtoH_v2, failures, probe->failures, count * sizeof(Failures));
}

// One more than the longest distance that failed.
static unsigned safe_distance(const Failures failures, Spacing first, Spacing end) {
    unsigned safe = 1;
    for (Spacing spacing = first; spacing < end; spacing++)
        for (unsigned distance = safe; distance <= LONGEST_PROBED; distance++)
            safe = failures[spacing][distance] ? distance + 1 : safe;
    return safe;
}

static void compare_with_rules(Probe *probe, const Pair *pair, unsigned measured) {
    const char *shortfall = pair_shortfall(probe->arena, pair, measured);
    probe->measured++;
    if (shortfall && probe->shortfalls++ < SHORTFALLS_SHOWN)
        fprintf(stderr, "%s\n", shortfall);
}

static char digit_for(Probe *probe, const Pair *pair, const Failures failures) {
    unsigned safe = safe_distance(failures, SPACING_STALL, SPACING_LONG_UNYIELDING);
    if (safe > 1 && safe <= LONGEST_PROBED && safe_distance(failures, SPACING_LONG_UNYIELDING, SPACINGS) > 1)
        probe->unyielding_cycles = MIN(probe->unyielding_cycles, safe - 1);
    bool is_blind = safe == 1 && pair->kind != UNRELATED && !failures[SPACING_STALL][0];
    if (!is_blind)
        compare_with_rules(probe, pair, safe);
    return (is_blind ? "?" : &"0123456789abcdefg"[safe])[0];
}

static bool probe_row(Arena *arena, Probe *probe, const PairTable *table, size_t row, Error *error) {
    char *digits = memset(NEW(arena, char, table->columns.count + 1), '-', table->columns.count);
    for (size_t column = 0; column < table->columns.count;) {
        Pair pairs[PAIRS_AT_ONCE];
        Failures failures[PAIRS_AT_ONCE];
        size_t columns[PAIRS_AT_ONCE], count = 0;
        ArenaMark mark = arena_mark(arena);
        for (; column < table->columns.count && count < PAIRS_AT_ONCE; column++)
            if (pair_build(arena, table, row, column, &pairs[count]))
                columns[count++] = column;
        if (count && !run_pairs(arena, probe, pairs, count, failures, error)) {
            error_add_context(error, "%s before %s or one of the next %zu", pairs[0].texts[0],
                              pairs[0].texts[1], count - 1);
            return false;
        }
        for (size_t i = 0; i < count; i++)
            digits[columns[i]] = digit_for(probe, &pairs[i], failures[i]);
        arena_rewind(arena, mark);
    }
    printf("row\t%s\t%s\n", port_name(arena, &table->rows.items[row]), digits);
    return !fflush(stdout);
}

static bool probe_all(void *context, Error *error) {
    Probe *probe = context;
    if (!open_probe(probe, error))
        return false;
    printf("gpu\t%s\n", probe->gpu->name);
    PairTables tables = pair_tables(probe->arena, arch_find(probe->host.sm));
    VEC_EACH (table, &tables) {
        fputs(table_heading(probe->arena, table), stdout);
        for (size_t row = 0; row < table->rows.count; row++)
            if (!probe_row(probe->arena, probe, table, row, error))
                return false;
    }
    printf("long stall without a yield\t%u\n", probe->unyielding_cycles);
    fprintf(stderr, "%s (sm_%d): %zu pairs measured; the timing rules are too short for %zu\n",
            probe->gpu->name, probe->host.sm, probe->measured, probe->shortfalls);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: probe_timing HOST.cubin\n", stderr);
        return 2;
    }
    Arena arena = {0};
    Probe probe = {&arena, argv[1], .unyielding_cycles = LONGEST_PROBED};
    Error error;
    bool done = arena_guard(&arena, probe_all, &probe, &error);
    if (!done)
        fprintf(stderr, "probe_timing: %s\n", error.message);
    arena_free(&arena);
    return !done;
}
