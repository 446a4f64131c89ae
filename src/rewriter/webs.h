// The units of register renaming. Most renaming concerns a few of them, so each is studied when asked for.
#pragma once

#include "rewriter/rewriter.h"

// Values that must be renamed together, by the same distance: the sides of phis, and tuples.
typedef struct Web {
    ValueId root;
    uint32_t accesses, start;
    int16_t distance;
    uint8_t lowest, highest, alignment;
    bool frozen, meets_texture;
    struct Web *next_in_ring; // see coalesce.c
    struct Web *older;        // in the list of all that were studied
    // These are set by trace_web.
    bool is_traced, spans_blocks;
    uint32_t lifetime_count;
    struct Lifetime *lifetimes;
    bool is_entered; // the busy points of the registers take it into account
} Web;

typedef struct {
    Rewriter *rewriter;
    const Analysis *analysis;
    // By value: the way to its web's root, and a ring of the web's members.
    ValueId *parent, *next_member;
    Web **studied;
    Web *newest;
    ReadLists reads;
    struct Room *room;
    unsigned register_count, named_registers; // that there is room for, and that the code reaches
    unsigned compiler_registers; // those below this were in use before the pass added its temporaries
} Webs;

// With room for a register count of `limit`, or of what the code names if that is more.
bool build_webs(Rewriter *rewriter, uint32_t limit, Webs *webs);

Web *study_web(Webs *webs, ValueId id);

// Of a value in a general register.
static inline Web *web_of(Webs *webs, ValueId id) {
    return webs->studied[id] ? webs->studied[id] : study_web(webs, id);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declarator.
#define EACH_MEMBER(id, webs, web)                                                                           \
    for (ValueId id = (web)->root; id;                                                                       \
         id = (webs)->next_member[id] == (web)->root ? 0 : (webs)->next_member[id])
// From the last to the first.
#define EACH_READ_OF(read, webs, id)                                                                         \
    for (const Read *read, *read##_all = (webs)->analysis->values.reads.items,                               \
                           *read##_end = read##_all + (webs)->reads.last[id];                                \
         read##_end > read##_all && (read = read##_end - 1, true);                                           \
         read##_end = read##_all + (webs)->reads.before[read - read##_all])
// NOLINTEND(bugprone-macro-parentheses)

// Rewrites the operands of all moved webs and commits the edit. Returns whether anything changed.
bool apply_renaming(Webs *webs, Edit *edit);
