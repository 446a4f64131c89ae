// A bundle is the values that must be allocated together: a phi with its inputs, a result with its old value,
// the parts of a tuple. Each lies in a lane, and lane n gets the register `base + n`.
#pragma once

#include "rewriter/codegen/intervals.h"
#include "rewriter/codegen/operands.h"

enum { NO_BASE = INT16_MIN, MAX_LANES = 16 };

typedef struct Member Member;

typedef struct {
    RegFile file;
    Member *members;       // a list; NULL once it is merged into another
    LiveRanges ranges;     // sorted by lane and then by point; those of one lane do not overlap
    int low, high;         // its lanes, with those of tuples' undefined parts
    int modulus, residue;  // of the base, for the alignment of tuples
    int fixed, hint, base; // Locations, or NO_BASE
    uint32_t member_count, accesses;
    double frequency; // of those accesses, in all
} Bundle;

struct Member {
    Value *value;
    Bundle *bundle; // NULL for a value that is not allocated
    int lane;
    Member *next;
};

// An operand that could not join its group. A phi's inputs and result are one group.
typedef struct {
    Inst *inst;
    Reference reference;
} Conflict;

typedef struct {
    Arena *arena;
    Function *function;
    Intervals intervals;
    Member *members; // by value
    VEC(Bundle *) all;
    VEC(Conflict) conflicts; // copies must resolve these before the bundles are of any use
} Bundles;

// The operands that run most often are joined first, so that conflicts fall on the others.
Bundles build_bundles(Arena *arena, Function *function);

// Whether the lanes of `other`, moved up by `shift`, fit among those of `bundle`. Ranges may overlap where
// they have the same contents.
bool can_merge(const Bundle *bundle, const Bundle *other, int shift);
// Returns the one that remains, whose lanes do not change.
Bundle *merge_bundles(Arena *arena, Bundle *bundle, Bundle *other, int shift);

// The lane's first range that ends after the point, or NULL.
const LiveRange *range_after(const Bundle *bundle, int lane, uint32_t point);

// Like list_references, for a phi too.
void list_all_references(Arena *arena, Inst *inst, References *list);
