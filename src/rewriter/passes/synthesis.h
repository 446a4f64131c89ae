// Finds one instruction that yields given bits from values at hand.
#pragma once

#include "rewriter/analysis/analysis.h"
#include "rewriter/target/build.h"

// A value in a register, and those of its bits that can be relied on.
typedef struct {
    ValueId value;
    unsigned reg;
    uint32_t trusted;
    Bits bits;
} Holder;

// The bits to make, of which only the `demanded` ones matter.
typedef struct {
    Bits bits;
    uint32_t demanded;
} Goal;

typedef enum { RECIPE_COPY, RECIPE_MASK, RECIPE_SHIFT_LEFT, RECIPE_EXTRACT, RECIPE_PERMUTE } RecipeKind;

typedef struct {
    RecipeKind kind;
    const Holder *first, *second; // `second` only for a permutation, and NULL there for zeros
    uint32_t number;              // the mask, the shift count, the field's start, or the selector
    unsigned width;
    bool is_signed;
} Recipe;

bool recipe_from_one(const Goal *goal, const Holder *holder, Recipe *recipe);

// The bytes of a goal that a permutation could take from one holder, or with NULL from zeros.
typedef struct {
    const Holder *holder;
    unsigned bytes;     // a mask
    uint8_t nibbles[4]; // the selector's, for those
} Picks;

// For each of the holders, and for zeros. False when some byte can be had from none of them.
bool find_picks(const Goal *goal, const Holder *holders, unsigned count, Picks *picks, Picks *zeros);
bool recipe_by_permuting(const Picks *first, const Picks *second, Recipe *recipe);

void build_recipe(Builder *builder, unsigned to, const Recipe *recipe);
