// Lists a function's loads and stores, with what decides whether two of them could be one.
#pragma once

#include "rewriter/analysis/alignment.h"

// Members of a group lie within this many accesses, which keeps the search linear.
enum { MERGE_WINDOW = 48 };

// A load or a store that asks for no ordering.
typedef struct {
    Inst *inst;
    Value *base[2]; // equal bases make addresses differ by exactly the difference of their offsets
    int64_t offset;
    uint32_t run; // accesses of one run have nothing between them that orders memory
    bool may_merge;
    const BasicBlock *home; // accesses of one run with the same home run equally often
} Access;

typedef struct {
    Arena *arena;
    const Function *function;
    VEC(Access) accesses;         // in the order of the code
    const Alignments *alignments; // NULL when no two accesses are neighbours, so that nothing can merge
    const uint32_t *numbers;      // from number_insts, if there are alignments
    const bool *aligned_paths;    // likewise, from find_aligned_paths
    const Inst *last_fence;       // likewise
} AccessList;

AccessList list_accesses(Arena *arena, const Function *function);

// Whether they differ in nothing but their offset, size and data.
bool have_one_base(const Access *a, const Access *b);

// Whether they also run equally often, and lie within the widest access of each other.
bool are_neighbours(const Access *a, const Access *b);

// Like copy_source, but also through copies of pairs and of uniform registers.
Value *source_of(Value *value);
