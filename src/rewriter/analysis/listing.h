// The first step of value numbering: lists every read and every result in code order, and numbers the slots.
#pragma once

#include <assert.h>

#include "rewriter/analysis/values.h"

// What the code has done to a location so far, in code order.
typedef struct {
    ValueId latest;
    uint32_t values; // how many it has made there
} Writes;

typedef struct {
    Arena *arena;
    Values *values;
    Indices guarded;                   // the instructions with a guard
    Writes writes[LOCATION_COUNT + 1]; // the last is for instructions that write nothing
} Listing;

// Two things are left to finish. A read names the latest value in code order, plus gap_of, or 0. The
// `previous` of a result or a merge is how many values its location has had before it.
void list_code(Arena *arena, Values *values, Listing *listing);

static inline unsigned gap_of(const Values *values) {
    return LOCATION_COUNT - values->slot_count;
}

static_assert(offsetof(Read, part) - offsetof(Read, location) == offsetof(Access, part) &&
                  offsetof(Value, part) - offsetof(Value, location) == offsetof(Access, part),
              "reads and values hold the members of an Access");

// Member by member, as compilers clear the whole of a literal first.
static inline void make_value(ValueKind kind, int32_t site, Access access, ValueId previous, Value *value) {
    memcpy(value, &(Value){.kind = kind}, offsetof(Value, location));
    memcpy(&value->location, &access, sizeof access);
    value->site = site;
    value->previous = previous;
}
