// Finds one instruction that yields given bits from values at hand.
#pragma once

#include "rewriter/analysis/bits.h"
#include "rewriter/ir/builder.h"
#include "rewriter/target/features.h"

// A value that may be used, and the origins of its bits.
typedef struct {
    Value *value;
    Bits bits;
} Source;

// The bits to make, of which only the `demanded` ones matter.
typedef struct {
    Bits bits;
    uint32_t demanded;
} Goal;

typedef struct {
    enum { RECIPE_COPY, RECIPE_MASK, RECIPE_VIEW, RECIPE_PERMUTE } kind;
    Arg first;       // with RECIPE_VIEW, a shift or an extraction
    Value *second;   // only for a permutation, and NULL there for zeros
    uint32_t number; // the mask or the selector
} Recipe;

static inline bool meets_goal(const Goal *goal, const Bits *bits) {
    return !(goal->demanded & ~bits_agree(&goal->bits, bits));
}

bool recipe_from_one(const Goal *goal, const Source *source, const Features *features, Recipe *recipe);

// The bytes of a goal that a permutation could take from one value.
typedef struct {
    Value *value;
    unsigned bytes;     // a mask
    uint8_t nibbles[4]; // the selector's, for those
} Picks;

// A source with no value stands for zeros, and can only be a permutation's second.
Picks find_picks(const Goal *goal, const Source *source);
bool recipe_by_permuting(const Picks *first, const Picks *second, Recipe *recipe);

Value *build_recipe(Builder *builder, const Recipe *recipe);
