// Forces a run along a path to edits that launches do not reach by themselves. A rewrite has to hold on every
// path of the control-flow graph, feasible or not, so both versions must still agree.
#pragma once

#include "base/random.h"
#include "validator/edits/edits.h"
#include "validator/emulator/emulator.h"

// What planning needs to know about A's graph.
typedef struct Roadmap Roadmap;
// NULL when a version has no graph.
Roadmap *roadmap_build(Arena *arena, const Edits *edits);

// Whether a thread that is at this instruction of A can still write to global memory.
bool roadmap_store_ahead(const Roadmap *roadmap, int32_t index);

// Whether this instruction of A shares its block with a trap or with a call such as printf and assert.
bool roadmap_reports_at(const Roadmap *roadmap, int32_t index);

// Forced outcomes. Every plan also ends long loops.
typedef struct Plan Plan;
Plan *plan_empty(Arena *arena, const Roadmap *roadmap, Random *random);

// A path from the entry to `goal` and on to a store. It makes detours to the changes that have fewer
// than `detours_below` agreements.
Plan *plan_path(Arena *arena, const Roadmap *roadmap, const Change *goal, uint32_t detours_below,
                Random *random);

// Forces the forward branches at random, in the order in which a warp meets them. That needs no counterparts,
// so it follows a loop of A through the copies that B has of it.
Plan *plan_sequence(Arena *arena, const Roadmap *roadmap, Random *random);

// Also forces some comparisons at random, so that selects and guards let other values through.
void plan_shake(Plan *plan, Random *random);

// One version's progress along a plan.
typedef struct {
    const Plan *plan;
    Side side;
    uint32_t warps;
    uint16_t *visits;
    uint64_t cluster;
    uint64_t conditions; // a hash of the outcomes that were overruled, which the results can no longer show
    // It overruled one of several tests of a register for equality. No input makes two of them hold, and they
    // may cover all of its values. A rewrite can rely on that.
    bool broke_choice;
    bool forced_guess; // it forced a comparison whose counterpart may be the wrong one
} Steering;

Steering *steering_attach(Arena *arena, const Plan *plan, Side side, EmulatedLaunch *launch);
