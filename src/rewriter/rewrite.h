// Rewrites one function: lift, passes, lowering, control codes, check, layout.
#pragma once

#include "rewriter/figures.h"
#include "rewriter/plan/finding.h"

typedef struct {
    bool changed;
    bool has_unrolled;
    const char *refusal; // why it could not be rewritten; NULL when it was, or when there was nothing to gain
    KernelFigures before, after;
    Findings findings;
    // What a launch must meet to run the new version, such as "blockDim has at most 128 threads". NULL when
    // every launch runs it.
    const char *entry_test;
    const char *ir; // what RewritePlan.print_after asks for, or NULL
    Kernel kernel;  // the result, with the marks of its edits; valid when changed
} RewriteReport;

// Never fails: a function that cannot be rewritten gets an empty update and a refusal. Everything,
// working memory too, comes from `arena`: callers copy out what they keep.
void rewrite_function(Arena *arena, const Cubin *cubin, const CubinFunction *function,
                      const RewritePlan *plan, FunctionUpdate *update, RewriteReport *report);
