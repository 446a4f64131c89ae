// Code that holds only for some launches goes behind a test, and a fallback serves the others. The kernel
// becomes: the tests, the new code, then each fallback with its own subroutines.
#pragma once

#include "rewriter/ir/ir.h"

// Why the kernel cannot have a second version, or NULL.
const char *obstacle_to_versions(const Kernel *kernel);

static inline bool has_assumptions(const Assumptions *assumptions) {
    return assumptions->block[0] || assumptions->pointer_count;
}

// Whether `fallback` can serve the launches that pass the block's test of `first` and fail the pointers'. It
// must assume no more, and make do with the same shared memory and constants.
bool can_stand_behind(const Function *fallback, const Function *first);

// "blockDim is 128x1x1"; NULL when nothing is assumed.
const char *describe_assumptions(Arena *arena, const CubinFunction *function, const Assumptions *assumptions);

// Puts the tests before the code, the block's first. Until `append_fallbacks`, each branches to the code.
bool prepend_tests(Kernel *kernel, const Assumptions *assumptions);

// The fallbacks are finished code, and are copied as they are. `other_blocks` serves launches that fail the
// block's test and `misaligned` those that fail the pointers'. They may be the same, or NULL with no such
// test.
// False when the constant bank has no room for their jump tables.
bool append_fallbacks(Kernel *kernel, const Kernel *other_blocks, const Kernel *misaligned);
