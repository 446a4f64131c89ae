// What provenance and demand need to know of one instruction, worked out once and kept in its memo.
#pragma once

#include "rewriter/target/operation.h"

typedef struct OperationMemo {
    bool has_effect;     // something comes of it besides its register and predicate results
    bool is_ordered;     // it is an atomic or an ordered load
    bool is_traced;      // something can be known of its results, or its operation has inputs
    bool uses_constants; // its operation is different when a register holds a constant
    // Where is_read[i] is -1, input i is the instruction's read number reads[i], and has no value here.
    int8_t is_read[MAX_INPUTS];
    uint8_t reads[MAX_INPUTS];
    // Its reads are few, and `demands` has the bits of each that matter when its only result does.
    bool is_usual;
    uint32_t demands[USUAL_READS];
    uint32_t irrelevant; // all set if that holds whichever bits of the result matter; else all of them must
    Operation operation;
} Summary;

const Summary *summary_build(const Kernel *kernel, int32_t index);

// It holds while no register that the instruction reads is constant.
static inline const Summary *summary_of(const Kernel *kernel, int32_t index) {
    const Summary *summary = memo_of(kernel, index)->operation;
    return summary ? summary : summary_build(kernel, index);
}

// One that goes by the constants in `known`, and so holds for this analysis alone.
const Summary *summary_with_constants(Arena *arena, const Values *values, const Known *known, int32_t index);
