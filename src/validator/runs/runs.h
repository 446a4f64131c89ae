// Emulated runs of two versions of a function: what given and made-up launches have in common.
#pragma once

#include "validator/edits/edits.h"
#include "validator/emulator/emulator.h"

typedef struct {
    Arena *arena;
    const Cubin *cubins[VERSIONS];
    Emulator *emulators[VERSIONS];
    Edits edits;
} Testbed;

// Fails when the emulator does not know an architecture.
bool testbed_open(Arena *arena, const Cubin *const cubins[VERSIONS], const char *function, Testbed *testbed,
                  Error *error);

// Of an instruction of that version, over all runs so far.
ExecutionCount testbed_count(const Testbed *testbed, Side side, int32_t index);

// Whether the change ran since the last call for it.
bool testbed_change_ran(const Testbed *testbed, Change *change);

// Raises every change that ran since the last call to at least this level, unless it has a `differed_in`.
void testbed_credit(Testbed *testbed, Exercise exercise);

typedef struct {
    DeviceMemory *memory;
    RunResult result;
} Run;

// The budget within which B must finish what A did.
uint64_t follower_budget(const Run *leader);

typedef enum {
    RUNS_AGREE,
    RUNS_UNSUPPORTED, // B met an instruction that the emulator lacks
    RUNS_FAILED,      // B faulted or did not finish
    RUNS_TRAP_DIFFERENTLY,
    RUNS_PRINT_OTHER_TEXT,
    RUNS_WRITE_OTHER_BYTES,
} RunDifference;

// `a` has finished. Sets `address` for RUNS_WRITE_OTHER_BYTES.
RunDifference runs_compare(const Run *a, const Run *b, uint64_t *address);

// What B did wrong, unless it is RUNS_WRITE_OTHER_BYTES.
const char *runs_failure_text(Arena *arena, const Run *a, const Run *b);

// `size` is at most 8.
uint64_t run_load(const Run *run, uint64_t address, size_t size);
uint64_t run_written_bytes(const Run *run);

// Other values for EmulatedLaunch.undefined_word, to tell whether a result rests on it.
enum { UNDEFINED_WORD = 0x5ea1ed00, OTHER_UNDEFINED_WORDS = 5 };
uint32_t other_undefined_word(unsigned index);
