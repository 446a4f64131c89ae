// Extracts, extends and shifts the fields that inputs take of their words.
#include "rewriter/codegen/select/rules.h"
#include "rewriter/ir/evaluate.h"

Term input_term(Sequence *sequence, Arg *input) {
    if (!input->width || input->from >= 32 || input->shift >= 32)
        return whole_term(ZERO);
    if (input->value->file == FILE_IMMEDIATE) {
        uint32_t number = apply_view(input, input->value->constant);
        return whole_term(number_source(input->negated ? -number : number));
    }
    Term term = {word_source(sequence, input),
                 input->from,
                 input->width,
                 input->shift,
                 input->is_signed,
                 input->negated};
    if (term.from + term.width > 32) {
        term.width = 32 - term.from;
        term.is_signed = false;
    }
    // What the shift pushes out need not be cleared or extended first.
    if (term.shift + term.width >= 32) {
        term.width = 32 - term.from;
        term.is_signed = term.is_signed && term.from > term.shift;
    }
    return term;
}

static Source emit_shift_left(Sequence *sequence, Source a, unsigned count) {
    if (!count)
        return a;
    if (is_from_volta(sequence))
        return EMIT(sequence, MNEMONIC(OP_SHF, MOD_L, MOD_U32), WORD_OUT, a, field_source(count), ZERO);
    return EMIT(sequence, MNEMONIC(OP_SHL), WORD_OUT, a, field_source(count));
}

static Source emit_shift_right(Sequence *sequence, Source a, unsigned count, bool is_signed) {
    if (!count)
        return a;
    if (is_from_volta(sequence))
        return EMIT(sequence, MNEMONIC(OP_SHF, MOD_R, is_signed ? MOD_S32 : MOD_U32, MOD_HI), WORD_OUT, ZERO,
                    field_source(count), a);
    return EMIT(sequence, MNEMONIC(OP_SHR, is_signed ? MOD_NONE : MOD_U32), WORD_OUT, a, field_source(count));
}

static bool is_in_whole_bytes(Term term) {
    return (term.from | term.width | term.shift) % 8 == 0;
}

static Source emit_bytes(Sequence *sequence, Term term) {
    enum { ZERO_BYTE = 7, SIGN_OF = 8 };
    unsigned first = term.from / 8, count = term.width / 8, below = term.shift / 8, selector = 0;
    for (unsigned byte = 0; byte < 4; byte++) {
        unsigned above = term.is_signed ? SIGN_OF + first + count - 1 : ZERO_BYTE;
        selector |= (byte < below           ? ZERO_BYTE
                     : byte < below + count ? first + byte - below
                                            : above)
                    << 4 * byte;
    }
    return EMIT(sequence, MNEMONIC(OP_PRMT), WORD_OUT, term.word, field_source(selector), ZERO);
}

static Source emit_field(Sequence *sequence, Source word, unsigned from, unsigned width, bool is_signed) {
    if (from + width == 32)
        return emit_shift_right(sequence, word, from, is_signed);
    if (!from && !is_signed)
        return emit_and(sequence, word, (uint32_t)low_mask(width));
    if (!is_from_volta(sequence))
        return EMIT(sequence, MNEMONIC(OP_BFE, is_signed ? MOD_NONE : MOD_U32), WORD_OUT, word,
                    field_source(width << 8 | from));
    Term term = {word, from, width, .is_signed = is_signed};
    if (is_in_whole_bytes(term))
        return emit_bytes(sequence, term);
    if (from)
        return emit_field(sequence, emit_shift_right(sequence, word, from, false), 0, width, is_signed);
    return EMIT(sequence, MNEMONIC(OP_SGXT), WORD_OUT, word, field_source(width));
}

static Source emit_shifted_field(Sequence *sequence, Term term) {
    if (term.shift && term.shift == term.from && !term.is_signed)
        return emit_and(sequence, term.word, (uint32_t)low_mask(term.width) << term.from);
    if (term.shift && term.width < 32 && is_in_whole_bytes(term))
        return emit_bytes(sequence, term);
    return emit_shift_left(sequence, emit_field(sequence, term.word, term.from, term.width, term.is_signed),
                           term.shift);
}

Source emit_view(Sequence *sequence, Term term) {
    Source view = emit_shifted_field(sequence, term);
    return term.negated ? negated(view) : view;
}

Source emit_term(Sequence *sequence, Term term) {
    return emit_unnegated(sequence, emit_view(sequence, term));
}

Source emit_input(Sequence *sequence, Arg *input) {
    return emit_term(sequence, input_term(sequence, input));
}
