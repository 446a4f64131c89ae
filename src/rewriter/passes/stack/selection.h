// Indexed accesses to words that are values: a load is a tree of selects, and a store a test for each place.
#pragma once

#include "rewriter/passes/stack/offsets.h"

enum { MAX_SELECTED_PLACES = 32 };

// The instructions that an access takes once its words are values, or negative when it cannot be done.
double register_access_length(const FrameAccess *access);

// The height of an indexed load's tree. It takes that many predicates, and as many registers.
static inline unsigned selection_depth(const FrameAccess *access) {
    return is_indexed(access) ? 32 - (unsigned)__builtin_clz(place_count(access) - 1) : 0;
}

// Whether the index also says where in its word a byte or a half lies.
static inline bool moves_within_words(const FrameAccess *access) {
    return is_indexed(access) && access->stride % 4;
}

// Which of the two low bits of its address differ between its places.
unsigned varying_low_bits(const FrameAccess *access);

// The same access, to each whole word that it may touch.
FrameAccess covering_words(const FrameAccess *access);

// Whether a store is shorter as one masked write for each word than as one insertion for each place.
bool stores_by_mask(const FrameAccess *store);

// The words of one load share their tests.
typedef struct {
    Builder builder;
    const FrameAccess *load;
    Index index;
    Value *tests[32]; // by bit of the index
} Selection;

Selection selection_begin(const FrameOffsets *offsets, const FrameAccess *load);
// Whether that bit of the index is set.
Value *test_index_bit(Selection *selection, unsigned bit);
// The leaf of the place that the index names. `leaves` has one for each place.
Value *build_selection(Selection *selection, Value *const *leaves);

// Whether the access runs, and starts at that place.
Value *build_place_test(Builder *builder, const FrameAccess *access, Index index, uint32_t place);
