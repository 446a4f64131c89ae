#include "validator/runs/runs.h"

#include <inttypes.h>

enum { FOLLOWER_FACTOR = 16, FOLLOWER_SLACK = 20000 };

bool testbed_open(Arena *arena, const Cubin *const cubins[VERSIONS], const char *function, Testbed *testbed,
                  Error *error) {
    *testbed = (Testbed){.arena = arena, .cubins = {cubins[A], cubins[B]}};
    if (!edits_find(arena, cubins, function, &testbed->edits))
        return FAIL(error, SASSFIX_NO_DEVICE, "the emulator does not support sm_%d",
                    cubins[arch_find(cubins[A]->sm) ? B : A]->sm);
    for (Side side = A; side < VERSIONS; side++)
        testbed->emulators[side] = emulator_open(arena, cubins[side]);
    return true;
}

ExecutionCount testbed_count(const Testbed *testbed, Side side, int32_t index) {
    const AlignedCode *code = &testbed->edits.code[side];
    return emulator_count(testbed->emulators[side], code->function, code->kernel.code.items[index].origin);
}

bool testbed_change_ran(const Testbed *testbed, Change *change) {
    ExecutionCount counts = testbed_count(testbed, change->side, change->index);
    uint64_t before = change->last_count;
    change->last_count = change->must_execute ? counts.executed : counts.reached;
    return change->last_count > before;
}

void testbed_credit(Testbed *testbed, Exercise exercise) {
    VEC_EACH (change, &testbed->edits.changes) {
        if (!testbed_change_ran(testbed, change) || change->differed_in != NO_RUN)
            continue;
        change->exercise = MAX(change->exercise, exercise);
        if (exercise == BY_LAUNCH) // a given one, which tolerates no fault
            change->agreed_in = RUN_WAS_CLEAN;
    }
}

uint64_t follower_budget(const Run *leader) {
    return FOLLOWER_FACTOR * leader->result.steps + FOLLOWER_SLACK;
}

static uint32_t new_faults(const Run *a, const Run *b) {
    return b->result.tolerated & ~a->result.tolerated;
}

RunDifference runs_compare(const Run *a, const Run *b, uint64_t *address) {
    if (b->result.outcome == RUN_UNSUPPORTED)
        return RUNS_UNSUPPORTED;
    if (b->result.outcome != RUN_FINISHED || new_faults(a, b))
        return RUNS_FAILED;
    if (a->result.traps != b->result.traps)
        return RUNS_TRAP_DIFFERENTLY;
    if (memory_find_difference(a->memory, b->memory, address))
        return RUNS_WRITE_OTHER_BYTES;
    return bytes_equal(a->result.output, b->result.output) ? RUNS_AGREE : RUNS_PRINT_OTHER_TEXT;
}

const char *runs_failure_text(Arena *arena, const Run *a, const Run *b) {
    static const char *const faults[] = {
        [FAULT_GLOBAL_RANGE] = "an access outside its buffers",
        [FAULT_SHARED_RANGE] = "an access outside its shared memory",
        [FAULT_LOCAL_RANGE] = "an access outside its stack",
        [FAULT_CONSTANT_RANGE] = "a read outside its constants",
        [FAULT_MISALIGNED] = "a misaligned access",
    };
    if (b->result.outcome == RUN_UNSUPPORTED)
        return arena_printf(arena, "the emulator cannot run B: %s", b->result.message);
    if (b->result.outcome == RUN_FAULTED)
        return arena_printf(arena, "B faults: %s", b->result.message);
    if (b->result.outcome == RUN_OUT_OF_BUDGET)
        return arena_printf(arena, "B still runs after %" PRIu64 " steps, while A ends after %" PRIu64,
                            b->result.steps, a->result.steps);
    if (new_faults(a, b))
        return arena_printf(arena, "B makes %s, and A does not", faults[__builtin_ctz(new_faults(a, b))]);
    if (a->result.traps != b->result.traps)
        return "other threads trap, or other assertions fail";
    return "they print different text";
}

uint64_t run_load(const Run *run, uint64_t address, size_t size) {
    uint64_t value = 0;
    memory_load(run->memory, address, &value, size);
    return value;
}

uint64_t run_written_bytes(const Run *run) {
    return memory_written_bytes(run->memory) + run->result.output.size;
}

// The last is a NaN of every width, which alone shows through a multiplication by zero.
uint32_t other_undefined_word(unsigned index) {
    return (uint32_t[OTHER_UNDEFINED_WORDS]){0, ~(uint32_t)UNDEFINED_WORD, 0x3f8a5c31, 7, 0x7fff7fff}[index];
}
