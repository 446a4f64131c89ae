// Comparisons in the emulator. Results are allocated in `arena`, and all else is freed on return.
#pragma once

#include "validator/options.h"

typedef struct {
    const Cubin *cubins[VERSIONS];
    const ValidationOptions *options;
} EmulatedPair;

// Runs as many of the launch's blocks as the step budget allows. The launch must fit both versions.
bool compare_given_launch(Arena *arena, const EmulatedPair *pair, const Launch *launch,
                          Comparison *comparison, Error *error);

// Makes up launches until every edit of the function has been exercised.
void compare_made_up_launches(Arena *arena, const EmulatedPair *pair, const char *function,
                              Comparison *comparison);
