// Where in the frame an indexed access lands, for code that no longer has the stack address.
#pragma once

#include "rewriter/analysis/frame.h"
#include "rewriter/ir/builder.h"

// By value, like the pointers: the distance of each stack address from the bottom of the frame.
typedef struct {
    const Frame *frame;
    Value **outputs, **merged;
} FrameOffsets;

// Repeats each computation of a stack address on offsets. Whichever of the two is not used is dead code.
FrameOffsets build_offsets(const Frame *frame);

// Once the accesses are replaced: moves the offsets that are needed only after a loop out of it.
void sink_offsets(const FrameOffsets *offsets);

// An indexed access starts at byte `value + addend` of the frame.
typedef struct {
    Value *value;
    int32_t addend;
} Index;

Index build_index(const FrameOffsets *offsets, const FrameAccess *access);

// What the index's value is when the access starts at that place.
static inline uint32_t index_at(Index index, const FrameAccess *access, uint32_t place) {
    return start_of(access, place) - (uint32_t)index.addend;
}

// index * factor + base, in one instruction. Unless scales_any_index, the index must fit in 16 unsigned bits.
Value *build_scaled_index(Builder *builder, Value *index, uint32_t factor, Value *base);
bool scales_any_index(const Function *function, uint32_t factor);
