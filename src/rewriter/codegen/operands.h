// The values that an instruction has in general registers and predicates, and how its encoding ties them.
#pragma once

#include "rewriter/ir/ir.h"

// One argument or result. Those of one group lie in consecutive registers, each at its `part`: a tuple, a
// result with its old value, or a source that shares a field with the result.
typedef struct {
    Value *value;
    Arg *arg;        // NULL for a result
    uint16_t result; // its number
    uint16_t group;  // below MAX_OPERANDS, the operand that names the first register
    uint8_t part;
    Location fixed;
} Reference;

typedef VEC(Reference) References;

static inline bool is_allocated(const Value *value) {
    return value->file <= FILE_PREDICATE;
}

// Replaces the list with the instruction's, sorted by group and with results first. Undefined values take no
// register, so they are left out. Not for phis.
void list_references(Arena *arena, Inst *inst, References *list);

// The end of the group that starts at `first`.
const Reference *end_of_group(const References *list, const Reference *first);

// The group of a machine instruction's operand.
unsigned group_of(const Instruction *machine, unsigned operand);

// Whether the instruction may write its results before it has read this argument.
bool is_read_late(const Inst *inst, const Arg *arg);
