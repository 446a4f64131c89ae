// Bit provenance: each bit of a word is 0, 1, a copy of a bit of an earlier value, or the word's own.
//
// Predicates are not traced. Of a value that was made after the analysis, only a constant's bits are known.
#pragma once

#include "rewriter/analysis/known.h"

// One bit's origin: BIT_ZERO, BIT_ONE, or a bit_of some value.
typedef uint32_t Bit;
enum { BIT_ZERO, BIT_ONE };

typedef struct {
    Bit at[32];
} Bits;

typedef struct BitFacts BitFacts;

BitFacts *find_bits(Arena *arena, const Function *function);

// Finds the facts of the results anew from those of the operands: for a new instruction, or after edits.
void trace_inst(BitFacts *facts, const Inst *inst);

// A guarded result is its output or its old value. If that is undefined, nothing is known.
Known known_of(const BitFacts *facts, const Value *value);
Bits bits_of(const BitFacts *facts, const Value *value);

// Of a result, where its instruction's guard holds.
Known known_of_output(const BitFacts *facts, const Value *value);
Bits output_bits(const BitFacts *facts, const Value *value);

// After the input's view, and looking through a guard that its user shares.
Known known_of_input(const BitFacts *facts, const Arg *input);
// Likewise, but before any negation.
Bits input_bits(const BitFacts *facts, const Arg *input);

// Whether some bit of the output is a copy of another value's, or of another of its own.
bool has_copied_bits(const BitFacts *facts, const Value *value);

static inline Bit bit_of(const Value *value, unsigned position) {
    return 32 * (value->id + 1) + position;
}

static inline unsigned origin_position(Bit bit) {
    return bit % 32;
}

// NULL for BIT_ZERO and BIT_ONE, and for a value that the analysis has not met.
Value *origin_value(const BitFacts *facts, Bit bit);

// The positions where both have the same origin.
uint32_t bits_agree(const Bits *a, const Bits *b);
// The positions that have this origin.
uint32_t bits_equal_to(const Bits *bits, Bit origin);
