// Lines up the instructions of two versions of a function.
#pragma once

#include "flow/cfg.h"
#include "validator/comparison.h"
#include "validator/diff.h"

typedef struct {
    const CubinFunction *function;
    Kernel kernel;
    Cfg cfg;          // without blocks when the code could not be lifted
    int32_t *partner; // by instruction: the same one in the other version, or UNMATCHED
    // For branches and for instructions that compute a predicate: the one that makes the same decision in the
    // other version, perhaps from other registers. UNMATCHED where that is in any doubt.
    int32_t *counterpart;
} AlignedCode;

typedef struct {
    AlignedCode code[VERSIONS];
    bool same_branches; // both have the same transfers of control, so a path in one is a path in the other
} Alignment;

// False when an architecture is not supported.
bool align_versions(Arena *arena, const Cubin *const cubins[VERSIONS], const char *function,
                    Alignment *alignment);

// A hash of the opcode and the modifiers.
uint64_t operation_key(const Instruction *instruction);
