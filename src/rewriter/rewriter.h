// The state that passes share, and the way that they try a change: snapshot, edit, settle, keep or restore.
#pragma once

#include "flow/edit.h"
#include "rewriter/analysis/analysis.h"
#include "rewriter/rewrite.h"
#include "rewriter/versions.h"

// The reads of each value, from the last to the first. They are counted from 1, and 0 ends a list.
typedef struct {
    uint32_t *last;   // by value
    uint32_t *before; // by read, counted from 0
} ReadLists;

typedef struct {
    Arena *arena; // lives as long as the report
    Kernel *kernel;
    const RewritePlan *plan;
    Findings *findings;
    Arena *scratch;     // holds the analysis, and is emptied whenever the code changes
    Arena *graph_arena; // holds the graph, which outlasts most edits
    Cfg *cfg;
    Analysis *analysis;
    struct Copies *copies;   // set by a sweep that changed nothing: those that it left
    struct Frame *frame;     // analysed on demand, and dropped with the rest
    const uint16_t *opcodes; // likewise; see census.h
    ReadLists reads;         // likewise
    uint32_t repacked;       // the instructions that the repack pass has removed
    uint32_t threads;        // in a block, by the hint; 0 without one
    // The register count may rise to the budget at no cost in occupancy, and never past the ceiling.
    uint32_t register_budget, register_ceiling;
    bool keeps_occupancy; // at every block size, as its blocks may wait for each other
    Assumptions assumptions;
    // The code as it was before the pointers were assumed aligned; NULL when the original will do.
    Kernel *unmerged;
    // Code in other sections shares its registers, so it may use none that the compiler did not.
    bool shares_registers;
    bool failed;
    Error error;
} Rewriter;

// The graph and the analysis of the code as it is now. NULL, with the rewriter failed, if there can be none.
Cfg *find_graph(Rewriter *rewriter);
Analysis *analyse(Rewriter *rewriter);

// Applies the edit and drops the analysis, with all else in `scratch`. Returns whether anything changed.
bool commit(Rewriter *rewriter, Edit *edit);
// For a pass that changed the kernel by other means.
void forget_analysis(Rewriter *rewriter);

// A copy of the kernel that is safe from later edits.
Kernel snapshot(const Rewriter *rewriter);
void restore(Rewriter *rewriter, const Kernel *saved);

// New code may use any register from this one up, aligned for any tuple: `settle` finds each a real place.
// A register past the architecture's last makes the builder fail.
unsigned first_temporary(const Rewriter *rewriter);

// Removes the copies and dead code that a pass left, and renames registers until the count is at most
// `register_limit`. False when they do not fit: the pass then restores its snapshot.
bool settle(Rewriter *rewriter, uint32_t register_limit);

static inline bool is_forced(const Rewriter *rewriter, Pass pass) {
    return rewriter->plan->forced >> pass & 1;
}

static inline bool is_enabled(const Rewriter *rewriter, Pass pass) {
    return rewriter->plan->passes >> pass & 1;
}

// The share of the kernel's time that one change must promise: the pass's `usual` one, or with no least gain
// in the plan, none.
static inline double least_gain(const Rewriter *rewriter, double usual) {
    return rewriter->plan->min_gain > 0 ? usual : 0;
}

// Starts a finding about the instruction, for the pass to fill in. The pointer lasts until the next one.
Finding *add_finding(Rewriter *rewriter, Pass pass, int32_t index, const char *fault, const char *source_fix);

bool fixed_more_than_copies(const Findings *findings);

// Without NOPs.
uint32_t count_instructions(const Kernel *kernel);
