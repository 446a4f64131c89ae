// Rewrites one function: lift, passes, lowering, control codes, check, layout.
#pragma once

#include "rewriter/figures.h"

// One fault that a pass saw.
typedef struct {
    Pass pass;
    uint32_t offset; // of an instruction that shows it, in the original code
    const char *fault;
    bool fixed;
    bool needs_contract; // it would be fixed under --block
    bool declined;       // safe to fix, but the cost model expects no gain; forcing the pass would fix it
    const char *outcome; // what was done, or why not
    const char *source_fix;
    double gain; // the cost model's guess of the share of the kernel's time that a fix saves, 0 to 1
} Finding;

typedef VEC(Finding) Findings;

typedef struct {
    bool changed;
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
