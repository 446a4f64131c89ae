// Where two versions of a function differ, and how far each place has been exercised.
#pragma once

#include "validator/edits/alignment.h"
#include "validator/edits/constant_guards.h"
#include "validator/edits/main_loops.h"
#include "validator/edits/uses.h"

// In order of strength.
typedef enum { NOT_EXERCISED, AS_REGION, ON_FORCED_PATH, BY_LAUNCH } Exercise;

// How well a run kept to the rules of memory.
typedef enum { NO_RUN, RUN_STRAYED, RUN_WAS_MISALIGNED, RUN_WAS_CLEAN } Cleanness;

// An instruction that one version lacks, or has with other waits, targets or constants.
typedef struct {
    Side side;
    int32_t index;
    int32_t place;       // an instruction of A that runs whenever this is reached
    uint32_t edit;       // neighbouring changes make one edit
    uint8_t copy;        // of A in B; the tests at the entry count to the first
    bool must_execute;   // it is not enough to reach it with a false guard
    uint64_t last_count; // the emulator's, after the previous run
    Exercise exercise;
    uint32_t agreements; // runs in which it was exercised
    uint8_t attempts;    // paths that failed to exercise it
    // The cleanest run that exercised it, and the cleanest in which it ran and a difference was set aside.
    Cleanness agreed_in, differed_in;
} Change;

typedef struct {
    AlignedCode code[VERSIONS];
    const Reach *reach_in_a; // by instruction
    Copy copies[MAX_COPIES];
    size_t copy_count;
    // What launches must meet to pass the first test. If it `is_specialised`, that is more than a block's
    // shape. Much of A then runs in none of them, and many guards and comparisons have one outcome.
    TestedWords tested;
    bool is_specialised;
    VEC(Change) changes;                    // in code order
    bool same_branches, renames_predicates; // see Alignment
    bool same_accesses; // no memory access came, went or changed its kind, and the frame has the same size
    bool same_global_accesses;
    const bool *main_loop_tests; // by instruction of B; NULL when it has none
    // By a hash of their operations: how many more guarded instructions B has than A.
    int32_t guarded_surplus[256];
    bool uses_stack_less;
    bool adds_votes;      // as B does to choose between two versions of a stretch
    bool stack_to_shared; // B has shared accesses in place of some that A makes to its stack
} Edits;

static inline bool is_in_main_loop_test(const Edits *edits, Side side, int32_t index) {
    return side == B && edits->main_loop_tests && edits->main_loop_tests[index];
}

// False when an architecture is not supported.
bool edits_find(Arena *arena, const Cubin *const cubins[VERSIONS], const char *function, Edits *edits);

// The last copy takes the launches that fail the first test.
static inline bool is_specialised_copy(const Edits *edits, size_t copy) {
    return edits->is_specialised && copy + 1 < edits->copy_count;
}

EditCoverage edits_coverage(const Edits *edits);

static inline const Instruction *changed_instruction(const Edits *edits, const Change *change) {
    return &edits->code[change->side].kernel.code.items[change->index];
}

// "B's 0x0120 IADD R0, R1, R2".
const char *instruction_text(Arena *arena, const Edits *edits, Side side, int32_t index);

// An instruction that both have, and that indexes a table of the compiler's whose entries differ. A run reads
// only some of them. NULL when there is none.
const char *tables_difference(Arena *arena, const Edits *edits);
