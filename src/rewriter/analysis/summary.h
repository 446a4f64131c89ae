// What provenance and demand need to know of one instruction, worked out once and kept in its memo.
#pragma once

#include "rewriter/target/operation.h"

enum {
    SUMMARY_FIXED = 1,          // it is needed whatever becomes of its results
    SUMMARY_ORDERED = 2,        // it is an atomic or an ordered load
    SUMMARY_LEAVES = 4,         // it calls, or returns to, another section
    SUMMARY_USES_CONSTANTS = 8, // its operation may be different when a register holds a constant
};

typedef struct OperationMemo {
    uint8_t flags;
    bool is_copy;   // its operation is a move, a shift or an extension
    bool is_traced; // something can be known of its results, or its operation has inputs
    bool is_usual;  // its reads are few, and `demands` holds when all of its results are demanded
    // Where is_read[i] is -1, input i is the instruction's read number reads[i], and has no value here.
    int8_t is_read[MAX_INPUTS];
    uint8_t reads[MAX_INPUTS];
    uint32_t demands[USUAL_READS]; // the bits of each read that matter; 0 past the last
    uint32_t irrelevant;           // all set if `demands` holds even when only some bits of the result matter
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
