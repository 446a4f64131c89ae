// Runs every kernel of some cubins on made-up arguments. Vendor code must not fault, and builds of one kernel
// for different architectures should write the same bytes.
//
// Prints, separated by tabs: file, kernel, and a hash of what it wrote or why there is none.
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/random.h"
#include "validator/emulator/module.h"

enum { STEP_BUDGET = 40000, STEERED_RUNS = 2, EXTENT = 64, PITCH = 2048 };

// Pointers, then sizes and pitches in turn.
static Bytes make_up_arguments(Arena *arena, const CubinFunction *kernel) {
    size_t size = 0;
    VEC_EACH (parameter, &kernel->parameters)
        size = MAX(size, align_up((size_t)parameter->offset + parameter->size, 8));
    uint8_t *bytes = NEW(arena, uint8_t, size);
    for (size_t at = 0; at < size; at += 4)
        store_bytes(bytes + at, 4, at % 8 ? EXTENT : PITCH);
    return (Bytes){bytes, size};
}

// Every word is a modest FP32 number, and every pair a modest FP64 one.
static void fill_with_numbers(void *context, uint64_t address, uint8_t page[static MEMORY_PAGE_BYTES]) {
    (void)context;
    for (unsigned at = 0; at < MEMORY_PAGE_BYTES; at += 4)
        store_bytes(page + at, 4, (hash_mix(address + at) & 0x80ffffff) | 0x40000000);
}

// Overturns some comparisons, to reach code that the arguments do not.
static uint32_t steer_at_random(void *context, const Decision *decision) {
    Random *random = context;
    return decision->result && !random_below(random, 8) ? ~decision->chosen : decision->chosen;
}

static uint64_t written_hash(Arena *arena, DeviceMemory *memory) {
    uint64_t hash = 0;
    MemoryRanges ranges = memory_written(arena, memory);
    VEC_EACH (range, &ranges)
        for (uint64_t address = range->address; address < range->address + range->size; address++) {
            uint8_t byte;
            memory_load(memory, address, &byte, 1);
            hash = hash_mix(hash + (address << 8) + byte);
        }
    return hash;
}

static const char *first_unsupported(Arena *arena, Emulator *emulator, const CubinFunction *function) {
    Code *code = module_code(emulator, function);
    for (size_t i = 0; i < code->instructions.count; i++)
        if (!step_is_supported(module_prepare(emulator, &code->sites[i])))
            return arena_printf(arena, "unsupported: 0x%04x %s", site_offset(&code->sites[i]),
                                opcode_name(code->instructions.items[i].opcode));
    return NULL;
}

static const char *survey_kernel(Arena *arena, Emulator *emulator, const CubinFunction *kernel) {
    const char *unsupported = first_unsupported(arena, emulator, kernel);
    if (unsupported)
        return unsupported;
    Random random = {1};
    EmulatedLaunch launch = {.function = kernel,
                             .grid = {1, 1, 1},
                             .block = {WARP_LANES, 2, 1},
                             .dynamic_shared_bytes = 16 << 10,
                             .parameters = make_up_arguments(arena, kernel),
                             .step_budget = STEP_BUDGET,
                             .tolerated = ADDRESS_FAULTS,
                             .steer_context = &random};
    const char *answer = NULL;
    for (int run = 0; run <= STEERED_RUNS; run++, launch.steer = steer_at_random) {
        DeviceMemory *memory = memory_create(arena, 1);
        memory_set_fill(memory, fill_with_numbers, NULL);
        RunResult result;
        emulator_run(emulator, &launch, memory, &result);
        // Steering can make correct code deadlock or trap, but never miss a wait.
        if (result.outcome == RUN_UNSUPPORTED || result.fault == FAULT_MISSING_WAIT ||
            result.fault == FAULT_REGISTER || (!run && result.outcome == RUN_FAULTED))
            return arena_printf(arena, "%s: %s", result.fault ? "fault" : "unsupported", result.message);
        if (run)
            continue;
        if (result.outcome != RUN_FINISHED)
            answer = "unfinished";
        else if (result.ran || result.tolerated & ~FAULT_BIT(FAULT_MISALIGNED))
            answer = arena_printf(arena, "inexact: %016" PRIx64, written_hash(arena, memory));
        else
            answer = arena_printf(arena, "wrote: %016" PRIx64, written_hash(arena, memory));
    }
    return answer;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        Arena arena = {0};
        Error error;
        Bytes image;
        Cubin cubin;
        if (!file_read(&arena, argv[i], &image, &error) || !cubin_open(&arena, image, &cubin, &error)) {
            fprintf(stderr, "%s\n", error.message);
            return 2;
        }
        VEC_EACH (function, &cubin.functions) {
            ArenaMark mark = arena_mark(&arena);
            if (function->is_kernel && arch_find(cubin.sm))
                printf("%s\t%s\t%s\n", argv[i], function->name,
                       survey_kernel(&arena, emulator_open(&arena, &cubin), function));
            arena_rewind(&arena, mark);
        }
        arena_free(&arena);
    }
    return 0;
}
