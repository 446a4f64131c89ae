// The units of register renaming, and the room that each register has for them.
#pragma once

#include "rewriter/analysis/liveness.h"
#include "rewriter/rewriter.h"

// Values that must be renamed together, by the same distance: the sides of phis, and tuples.
typedef struct {
    ValueId root;
    uint32_t first_lifetime; // a list through Webs.next_lifetime, counted from 1
    uint32_t accesses, start;
    int32_t next_in_ring; // see coalesce.c; counted from this one
    int16_t distance;
    uint8_t lowest, highest, alignment;
    bool frozen, spans_blocks;
} Web;

typedef struct {
    Rewriter *rewriter;
    const Analysis *analysis;
    Lifetimes lifetimes;
    Web *webs; // by value; valid at roots
    uint32_t *next_lifetime;
    uint64_t *busy; // by register, a bit for each point
    size_t words;
    unsigned register_count, named_registers; // that there is room for, and that the code reaches
    unsigned compiler_registers; // those below this were in use before the pass added its temporaries
} Webs;

// With room for a register count of `limit`, or of what the code names if that is more.
bool build_webs(Rewriter *rewriter, uint32_t limit, Webs *webs);

static inline Web *web_of(Webs *webs, ValueId id) {
    return &webs->webs[webs->webs[id].root];
}

typedef enum { TEST, OCCUPY, VACATE } Action;
// For TEST, these return whether all the points are free.
bool visit_points(uint64_t *points, const Lifetime *lifetime, Action action);
bool visit_web(Webs *webs, const Web *web, int distance, Action action);

// Whether a vacated web, moved by `distance`, lies in free registers below `register_count`.
bool can_place(Webs *webs, const Web *web, int distance, unsigned register_count);
// Puts it there, if so.
bool try_place(Webs *webs, Web *web, int distance, unsigned register_count);

// Rewrites the operands of all moved webs and commits the edit. Returns whether anything changed.
bool apply_renaming(Webs *webs, Edit *edit);
