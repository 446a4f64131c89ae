// What the IR does not describe of predicates and conditional transfers.
#pragma once

#include "rewriter/ir/ir.h"

// Bitwise logic on three words. An input with neither a value nor a constant is unknown.
typedef struct {
    uint8_t table;
    struct {
        Value *value;
        bool is_constant;
        uint32_t constant;
    } inputs[3];
} Logic;

// Whether the predicate tells if the result of some logic is zero. `if_zero` is its value when that is so.
bool tests_logic(const Value *predicate, Logic *logic, bool *if_zero);

// Whether the predicate compares two 64-bit numbers for equality. It is then `if_equal` only if `low`, the
// same comparison of their low words, is too.
bool extends_comparison(const Value *predicate, const Arg **low, bool *if_equal);

// Whether a thread gets from this terminator to the next block only if the guard is false.
bool falls_through_by_guard_alone(const Inst *terminator);

// Whether it is a branch that a thread takes only if its guard and all its predicate operands hold.
bool is_direct_branch(const Inst *terminator);

// Whether such an operand of an opaque instruction is inverted.
bool is_inverted(const Arg *operand);

// Whether it is a branch or a point of reconvergence, which does nothing to memory and ends no thread.
bool only_steers(const Inst *inst);
