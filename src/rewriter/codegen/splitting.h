// Changes the code so that it is easier to allocate: with copies that cut bundles apart, and by spilling.
#pragma once

#include "rewriter/codegen/bundles.h"

enum { NOT_SPILLED = -1 };

// What the allocator remembers of a value from one round to the next.
typedef struct {
    bool is_temporary; // it only carries a value to or from one instruction
    int32_t slot;      // its word among the spills, or NOT_SPILLED
} Fate;

typedef struct {
    Arena *arena;
    Function *function;
    VEC(Fate) fates; // by value; see fate_of
    int32_t slot_count;
    References list;
} Splitter;

Fate *fate_of(Splitter *splitter, const Value *value);

// Each of these returns false if there was nothing left to do.

// Gives the operand a copy of its own, or if it has one, the rest of its group.
bool resolve_conflict(Splitter *splitter, const Conflict *conflict);

// Cuts the bundle at the operands that hold it together, or that fix its register.
bool split_bundle(Splitter *splitter, const Bundle *bundle);

// For a bundle of one lane. A constant is loaded again at each use. Any other value moves to the stack, or if
// it is a predicate to a general register, with a copy after each definition and before each use.
bool spill_bundle(Splitter *splitter, const Bundle *bundle);

// Whether spilling it would free no register for longer than an instruction.
bool is_minimal(Splitter *splitter, const Bundle *bundle);
