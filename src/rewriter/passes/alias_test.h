// The run-time test that loads do not meet the stores before them. It looks at the low words of their
// addresses: bytes whose addresses differ there are not the same.
#pragma once

#include "rewriter/analysis/linear.h"

enum { MAX_SPANS = 8 };

// The distances `origin + k * stride + c` from a stored byte to a loaded one, for every k and c within the
// bounds. None may be zero.
typedef struct {
    Linear origin, stride; // without constants; the stride has no terms until a second distance needs it
    int64_t least_k, most_k, least_c, most_c;
} Span;

typedef struct {
    Span spans[MAX_SPANS];
    unsigned count;
} OverlapTest;

typedef struct {
    Linear address;
    unsigned bytes;
} Extent;

// Makes the test prove that the two have no byte in common. False if they are known to, or if it has no room.
bool require_apart(OverlapTest *test, const Extent *store, const Extent *load);

// In instructions, with the vote and the branches.
unsigned overlap_test_cost(const OverlapTest *test, const Linearizer *linearizer);

// A predicate that holds if every active lane passes. The test must have a span.
Value *build_overlap_test(const OverlapTest *test, const Linearizer *linearizer, Builder *builder);
