// Watches the comparisons of two versions. One that holds for a single value in billions comes out the same
// way in every run, so equal results say nothing of it.
#pragma once

#include "validator/runs/runs.h"

typedef VEC(uint32_t) Literals;

typedef struct Conditions Conditions;
Conditions *conditions_watch(Arena *arena, const Testbed *testbed);

// Numbers that one version compares with or clamps to, and the other does not.
Literals conditions_literals(const Conditions *conditions);

// Call it after each pair of runs, and say whether they agreed. It takes note of all that ran since the last
// call.
void conditions_note_runs(Conditions *conditions, bool agreed);

// Whether a comparison that only one version makes has run, and always come out the same way.
bool conditions_are_one_sided(const Conditions *conditions);

// What a verdict is about, besides the runs that were made.
typedef enum { NOTHING_MORE, OTHER_BLOCKS, ANY_LAUNCH } Scope;

// Why agreeing results may be luck, or NULL.
const char *conditions_doubt(Arena *arena, const Conditions *conditions, Scope scope);
