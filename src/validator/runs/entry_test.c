#include "validator/runs/entry_test.h"

enum { MAX_TEST_STEPS = 256, MAX_EXTENTS = 24, MAX_BLOCK_DEPTH = 64 };

int copy_entered(const Testbed *testbed, const MadeUpLaunch *made_up) {
    const Edits *edits = &testbed->edits;
    if (edits->copy_count == 1)
        return 0;
    uint32_t starts[MAX_COPIES];
    for (size_t i = 0; i < edits->copy_count; i++)
        starts[i] = edits->code[B].kernel.code.items[edits->copies[i].first].origin;
    Arena *scratch = arena_child(testbed->arena);
    EmulatedLaunch launch;
    DeviceMemory *memory = made_up_prepare(scratch, made_up, B, &launch);
    launch.function = edits->code[B].function;
    launch.step_budget = MAX_TEST_STEPS;
    EmulatedRegion region = {.stops = starts, .stop_count = edits->copy_count};
    RunResult result;
    emulator_run_region(testbed->emulators[B], &launch, &region, NEW(scratch, WarpRegisters, 1), memory,
                        &result);
    arena_free(scratch);
    for (size_t i = 0; i < edits->copy_count && result.outcome == RUN_FINISHED; i++)
        if (region.ended_at[0] == starts[i])
            return (int)i;
    return -1;
}

typedef struct {
    const Testbed *testbed;
    MadeUpLaunch launch; // with aligned pointers, so that only the block decides
} Probe;

static bool passes(Probe *probe, uint32_t x, uint32_t y, uint32_t z) {
    memcpy(probe->launch.block, (uint32_t[]){x, y, z}, sizeof probe->launch.block);
    return is_valid_block(probe->launch.block) && copy_entered(probe->testbed, &probe->launch) == 0;
}

// One thread passes.
static uint32_t most_threads(Probe *probe) {
    uint32_t passing = 1;
    for (uint32_t failing = MAX_BLOCK_THREADS + 1; failing - passing > 1;) {
        uint32_t middle = (passing + failing) / 2;
        *(passes(probe, middle, 1, 1) ? &passing : &failing) = middle;
    }
    return passing;
}

typedef struct {
    uint32_t items[MAX_EXTENTS];
    size_t count;
} Extents;

static void add_extent(Extents *extents, uint32_t extent) {
    for (size_t i = 0; i < extents->count; i++)
        if (extents->items[i] == extent)
            return;
    if (extent && extent <= MAX_BLOCK_THREADS && extents->count < MAX_EXTENTS)
        extents->items[extents->count++] = extent;
}

// The numbers in the tests.
static Extents list_extents(const Edits *edits) {
    const Instruction *code = edits->code[B].kernel.code.items;
    Extents extents = {{1}, 1};
    for (const Instruction *test = code; test < code + edits->copies->first; test++)
        for (unsigned i = 0; i < test->operand_count; i++)
            if (test->operands[i].kind == OPERAND_INTEGER)
                add_extent(&extents, test->operands[i].value);
    return extents;
}

static bool find_exact_block(Probe *probe) {
    Extents extents = list_extents(&probe->testbed->edits);
    for (size_t z = 0; z < extents.count; z++)
        for (size_t y = 0; y < extents.count && extents.items[z] <= MAX_BLOCK_DEPTH; y++)
            for (size_t x = 0; x < extents.count; x++)
                if (passes(probe, extents.items[x], extents.items[y], extents.items[z]))
                    return true;
    return false;
}

bool find_tested_block(const Testbed *testbed, const LaunchRecipe *recipe, uint32_t block[3]) {
    if (testbed->edits.copy_count == 1)
        return false;
    Probe probe = {testbed, launch_make_up(testbed->arena, recipe, 0, true)};
    const uint32_t *hint = recipe->options->block;
    if (passes(&probe, 1, 1, 1)) {
        uint32_t threads = most_threads(&probe);
        memcpy(block, (uint32_t[]){threads < MAX_BLOCK_THREADS ? threads : 0, 0, 0}, 3 * sizeof *block);
    } else if (passes(&probe, hint[0], hint[1], MAX(hint[2], 1U)) || find_exact_block(&probe)) {
        memcpy(block, probe.launch.block, 3 * sizeof *block);
    }
    return block[0];
}

void neighbour_block(const uint32_t block[3], unsigned number, uint32_t neighbour[3]) {
    uint32_t x = block[0], y = MAX(block[1], 1U), z = MAX(block[2], 1U);
    const uint32_t shapes[NEIGHBOUR_BLOCKS][3] = {{x + 1, y, z},     {x - 1, y, z}, {x, y + 1, z},
                                                  {x, y, z + 1},     {y, x, z},     {x / 4, 2 * y, 2 * z},
                                                  {x * y * z, 1, 1}, {x, y, z}};
    memcpy(neighbour, shapes[number % NEIGHBOUR_BLOCKS], sizeof *shapes);
}
