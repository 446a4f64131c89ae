// The tests with which a kernel chooses among its versions. They read only constants of the launch, so all
// threads of a block choose alike, and they run before any register or predicate is in use.
#pragma once

#include "rewriter/target/build.h"

// A pointer among the parameters whose low bits must be zero.
typedef struct {
    uint32_t offset; // in constant bank 0
    unsigned bytes;
} AlignedPointer;

enum { MAX_ALIGNED_POINTERS = 8 };

// Each ends in a branch that is taken when the launch fails the test. The caller sets its target.

// `block` is a shape, or {N, 0, 0} for any shape of at most N threads.
void build_block_test(Builder *builder, const uint32_t block[3]);
void build_alignment_test(Builder *builder, const AlignedPointer *pointers, size_t count);

// In instructions, for the cost model.
enum { BLOCK_TEST_LENGTH = 7, ALIGNMENT_TEST_LENGTH_PER_POINTER = 3 };
