// Takes any bytes for a kernel: lists, lifts, lays out and rewrites it. A cubin gives its first function with
// its tables and relocations; anything else is bare code, for the architecture that its last byte picks.
#include <stdlib.h>

#include "decoder/listing.h"
#include "program/cfg.h"
#include "program/layout.h"
#include "program/read.h"
#include "rewriter/rewrite.h"
#include "validator/hazards/check.h"

typedef struct {
    Arena arena;
    Bytes input;
} Attempt;

static void exercise(Arena *arena, const Cubin *cubin, const CubinFunction *function) {
    const Arch *arch = arch_find(cubin->sm);
    list_function(arena, arch, function, &(Text){.arena = arena_child(arena)});
    Kernel kernel;
    Cfg cfg;
    Error error;
    if (kernel_read_for_analysis(arena, arch, function, &kernel, &error) &&
        cfg_build(arena, &kernel, &cfg, &error))
        hazard_check(arena, &kernel, &cfg);
    FunctionUpdate update = {0};
    if (kernel_read(arena, arch, function, &kernel, &error) &&
        kernel_layout(arena, &kernel, &update, &error) && update.code.size != function->code.size)
        abort();
    RewriteReport report = {0};
    RewritePlan plan = {.passes = ALL_PASSES,
                        .forced = ALL_PASSES * (cubin->image.size / 64 % 2),
                        .contract = {.block = {128}, .promises_dynamic_shared = true}};
    rewrite_function(arena, cubin, function, &plan, &update, &report);
}

static bool attempt_kernel(void *context, Error *error) {
    static const int architectures[] = {30, 35, 50, 61, 70, 75, 80, 90};
    Attempt *attempt = context;
    Bytes input = attempt->input;
    Cubin cubin;
    if (!cubin_sm(input))
        cubin_open_raw(&attempt->arena, (Bytes){input.data, input.size & ~(size_t)15},
                       architectures[input.data[input.size - 1] % COUNT_OF(architectures)], &cubin);
    else if (!arch_find(cubin_sm(input)) || !cubin_open(&attempt->arena, input, &cubin, error))
        return false;
    if (cubin.functions.count)
        exercise(&attempt->arena, &cubin, cubin.functions.items);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Attempt attempt = {.input = {data, size}};
    Error error;
    if (size)
        arena_guard(&attempt.arena, attempt_kernel, &attempt, &error);
    arena_free(&attempt.arena);
    return 0;
}
