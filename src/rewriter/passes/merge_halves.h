// Nine or more neighbouring halves of which only 2-byte alignment is known are loaded as aligned words, and
// shifted into place where the thread's address asks for that. The halves at the two ends stay, so that no
// byte outside the original's span is read.
#pragma once

#include "rewriter/passes/merge_accesses.h"
#include "rewriter/target/target.h"

enum { MAX_SPAN_WORDS = 16 };

// The loads of `2 * words + 1` consecutive halves.
typedef struct {
    Inst *halves[2 * MAX_SPAN_WORDS + 1];
    Inst *needed_at[2 * MAX_SPAN_WORDS + 1]; // each half is taken from its word just before this
    Inst *earliest, *first_needed_at;
    unsigned words;
} Span;

typedef struct {
    VEC(Span) spans;
    size_t saved; // loads
    double saved_weight;
} SpanPlan;

// None unless there are registers for them all.
SpanPlan plan_spans(const AccessList *list, const Target *target);

void load_span_by_words(Function *function, const Span *span);
