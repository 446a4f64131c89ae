// An indexed load as a tree of selects.
#pragma once

#include "rewriter/passes/stack_index.h"

enum { MAX_SELECTED_PLACES = 32 };

// to = the leaf of the place that the index names. `leaves` has one for each place of the access.
// `predicates` and `taken` start as zeros, and let the words of one access share their tests.
typedef struct {
    Index index;
    unsigned taken;
    uint8_t predicates[32]; // by bit of the index, plus one
} Selection;
void build_selection(FrameEdit *change, const FrameAccess *access, Selection *selection, const Source *leaves,
                     unsigned to, Builder *builder);
