// Finds the narrow accesses that could be one wide access.
#pragma once

#include "rewriter/analysis/alignment.h"
#include "rewriter/passes/merge_apart.h"

// A load or a store that asks for no ordering.
typedef struct {
    Inst *inst;
    Value *base[2]; // equal bases make addresses differ by exactly the difference of their offsets
    int64_t offset;
    uint32_t run; // accesses of one run have nothing between them that orders memory
    bool may_merge;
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

typedef struct {
    Inst *inst;
    unsigned position; // of its first byte in the wide access
} Member;

// Stores become one at the last member. Loads do so at the first, or at a later one up to `last_site`.
typedef struct {
    unsigned bytes, count, last_site;
    unsigned site; // the member in whose place the wide access goes, once that is chosen
    size_t first;  // its first member's place in the list
    Member members[WIDEST_ACCESS];
    // If there are any, the members from `first_tested` on still run where the group is close to one.
    Obstacles obstacles;
    unsigned first_tested;
} Group;

typedef struct {
    VEC(Group) groups;     // by their first member
    AlignedWords pointers; // the alignments that they assume
    size_t saved;          // accesses
    double saved_weight;
} MergePlan;

// Which parameters count as aligned. A pointer that the kernel tests itself does so only behind such a test.
typedef enum { ASSUME_NOTHING, ASSUME_POINTERS, ASSUME_PITCHES } Trust;

typedef struct {
    unsigned widest;
    Trust trust;
    bool tests_distances;
} MergeOptions;

MergePlan plan_merges(const AccessList *list, MergeOptions options);
