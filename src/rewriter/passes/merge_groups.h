// Finds the narrow accesses that could be one wide access.
#pragma once

#include "rewriter/passes/merge_accesses.h"
#include "rewriter/passes/merge_apart.h"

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
