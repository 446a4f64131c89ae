// Where webs are live, and the room that each register has for them. Both are worked out when asked for.
#pragma once

#include "rewriter/webs.h"

// A general register holds a demanded value, or is written, over the points [start, end]. Instruction i reads
// at point 2i and writes at 2i + 1. The lifetimes of one web may overlap.
typedef struct Lifetime {
    uint32_t start, end;
    Location location;
} Lifetime;

// Units that take several passes may write before they have read everything.
static inline bool writes_early(const Instruction *instruction) {
    return instruction->form->unit == UNIT_TENSOR || instruction->form->unit == UNIT_TEXTURE;
}

void trace_web(Webs *webs, Web *web);

typedef enum { TEST, OCCUPY, VACATE } Action;
// For TEST, it returns whether all the points are free.
bool visit_web(Webs *webs, Web *web, int distance, Action action);

// These two are for points within one block, and need some web to have been traced.
enum { REGISTER_SET_WORDS = (RZ + 1) / 64 };
void find_free_registers(Webs *webs, const Lifetime *span, uint64_t free[static REGISTER_SET_WORDS]);
void reserve_points(Webs *webs, unsigned reg, const Lifetime *span);

// Whether the web, moved by `distance`, is aligned and lies below `register_count`.
static inline bool is_in_bounds(const Web *web, int distance, unsigned register_count) {
    return !(distance & (web->alignment - 1)) && web->lowest + distance >= 0 &&
           web->highest + distance < (int)register_count;
}

// The same, and whether those registers are free. The web must be vacated.
bool can_place(Webs *webs, Web *web, int distance, unsigned register_count);
// Puts it there, if so.
bool try_place(Webs *webs, Web *web, int distance, unsigned register_count);
