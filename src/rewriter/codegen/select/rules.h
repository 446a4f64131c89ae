// The rules that turn operations into steps, and what they share.
#pragma once

#include "rewriter/codegen/select/sequence.h"

// A word with the view and the negation that an input has: see Arg.
typedef struct {
    Source word;
    unsigned from, width, shift;
    bool is_signed, negated;
} Term;

static inline Term whole_term(Source word) {
    return (Term){word, .width = 32};
}

static inline Term field_term(Source word, unsigned from, unsigned width) {
    return (Term){word, from, .width = width};
}

// fields.c. The view of an immediate is applied at once.
Term input_term(Sequence *sequence, Arg *input);
// The result may have OPERAND_NEGATED.
Source emit_view(Sequence *sequence, Term term);
// These have no flags.
Source emit_term(Sequence *sequence, Term term);
Source emit_input(Sequence *sequence, Arg *input);

// arithmetic.c
Source emit_unnegated(Sequence *sequence, Source source);
Source select_sum(Sequence *sequence, const Inst *inst);
Source select_product(Sequence *sequence, const Inst *inst);
Source select_high_product(Sequence *sequence, const Inst *inst);
Source select_high_sum(Sequence *sequence, const Inst *inst);
Source select_merged_product(Sequence *sequence, const Inst *inst);
Source select_to_float(Sequence *sequence, const Inst *inst);

// logic.c
Source emit_and(Sequence *sequence, Source a, uint32_t mask);
Source select_logic(Sequence *sequence, const Inst *inst);
Source select_predicate_logic(Sequence *sequence, const Inst *inst);

static inline Modifier join_modifier(Join join) {
    return join == JOIN_AND ? MOD_AND : join == JOIN_OR ? MOD_OR : MOD_XOR;
}

// comparisons.c
Source select_compare(Sequence *sequence, const Inst *inst);
Source select_choice(Sequence *sequence, const Inst *inst);
Source select_extreme(Sequence *sequence, const Inst *inst);
Source select_unpack(Sequence *sequence, const Inst *inst);

static inline Modifier byte_suffix(unsigned byte) {
    return (Modifier[]){MOD_NONE, MOD_B1, MOD_B2, MOD_B3}[byte];
}
