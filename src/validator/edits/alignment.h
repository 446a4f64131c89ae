// Lines up the instructions of two versions of a function.
#pragma once

#include "program/cfg.h"
#include "validator/edits/diff.h"
#include "validator/edits/value_keys.h"
#include "validator/launch/comparison.h"

typedef struct {
    const CubinFunction *function;
    Kernel kernel;
    Cfg cfg;          // without blocks when the code could not be lifted
    int32_t *partner; // by instruction: the same one in the other version, or UNMATCHED
    // For branches and for instructions that compute a predicate: the one that makes the same decision in the
    // other version, perhaps from other registers. UNMATCHED where that is in any doubt.
    int32_t *counterpart;
} AlignedCode;

// A stretch of B that does all of A's work.
typedef struct {
    int32_t first, end;
    int32_t *partner; // by instruction of A
} Copy;

enum { MAX_COPIES = 4 };

typedef struct {
    AlignedCode code[VERSIONS]; // A's partners are those in the first copy
    // Several when tests at B's entry choose between a fast copy and general ones. The tests come before all.
    Copy copies[MAX_COPIES];
    size_t copy_count;
    bool same_branches;      // each copy has A's transfers of control, so a path in A is a path in B
    bool renames_predicates; // so the counterparts of comparisons are guesses
} Alignment;

// False when an architecture is not supported.
bool align_versions(Arena *arena, const Cubin *const cubins[VERSIONS], const char *function,
                    Alignment *alignment);
