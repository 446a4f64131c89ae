// Finds the narrow accesses that could be one wide access.
#pragma once

#include "rewriter/analysis/global_address.h"
#include "rewriter/target/build_global.h"

typedef struct {
    int32_t index;
    MemoryAccess access;
    AddressBase base;
    int64_t offset;
    uint32_t run;   // accesses of one run have nothing between them that orders memory
    uint32_t guard; // equal where the guards are
    bool may_merge;
} NarrowAccess;

typedef struct {
    const Analysis *analysis;
    VEC(NarrowAccess) accesses; // in code order
    bool has_neighbours;        // otherwise nothing can merge, and `alignments` is not built
    Alignments alignments;
    double instruction_weight, access_weight; // of the whole kernel, by loop depth
} AccessList;

void access_list_build(const Analysis *analysis, AccessList *list);

// Stores become one at the last member, and loads at the first or at any up to `latest_site`.
typedef struct {
    unsigned bytes, count, latest_site;
    struct {
        const NarrowAccess *narrow;
        unsigned position; // of its first byte in the wide access
    } members[WIDEST_ACCESS];
} Group;

// A parameter whose low bits must be zero.
typedef struct {
    ValueId word;
    unsigned bytes;
} Assumption;

typedef struct {
    VEC(Group) groups; // by their first member
    VEC(Assumption) assumptions;
    size_t saved; // accesses
    double saved_weight;
} MergePlan;

// With `may_assume`, pointers among the parameters count as aligned, unless the kernel tests them itself.
MergePlan plan_merges(const AccessList *list, unsigned widest, bool may_assume);
