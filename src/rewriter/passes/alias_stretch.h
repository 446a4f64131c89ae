// A stretch is a part of one block that has only plain global accesses and arithmetic.
// This finds what becomes of each access if no load meets another pointer's store.
#pragma once

#include "rewriter/passes/alias_test.h"

typedef enum {
    STEP_ARITHMETIC,
    STEP_STORE,
    STEP_FREE_LOAD,    // it may pass the stores before it
    STEP_ORDERED_LOAD, // it may not
    // The new version leaves these out.
    STEP_KNOWN_LOAD, // an earlier load or store has its value
    STEP_DEAD_STORE, // a later one overwrites it
    STEP_WAIT,
} StepKind;

typedef struct {
    Inst *inst;
    StepKind kind;
    Extent extent;    // of an access; it has no bytes when the address is not known
    bool is_cached;   // of a load: an earlier one has fetched its sector
    Value *values[4]; // of a known load
} StretchStep;

typedef struct {
    const uint32_t *numbers; // of number_insts
    VEC(StretchStep) steps;  // one for each instruction; the last is an access
    OverlapTest test;
    Insts order; // of the new version; see order_stretch
} Stretch;

// A weak global or generic load or store, of memory that may change.
bool is_plain_access(const Inst *inst);

// The first plain load from which a stretch reaches the store, not before `earliest`; or else the store.
Inst *first_load_before(Inst *store, const Inst *earliest);

// The longest that starts at `first`, the linearizer's point. With `reuses`, loads take their values from
// earlier accesses, back to `earliest`, from which nothing may be written or ordered before `first`.
Stretch find_stretch(Arena *arena, Linearizer *linearizer, const uint32_t *numbers, Inst *first,
                     const Inst *earliest, bool reuses);

// The step that defines the value, or NULL.
StretchStep *step_of(const Stretch *stretch, const Value *value);

// What the new version reads in its place.
Value *known_value(const Stretch *stretch, Value *value);

// How often loads no longer come after a store, and so need no wait of their own.
typedef struct {
    unsigned for_memory, for_cache;
} SavedWaits;

// Sets `order`: batches in which about `words` words are loaded before any is used or anything is stored.
SavedWaits order_stretch(Arena *arena, Stretch *stretch, unsigned words);
