// Comparisons in the emulator. Results are allocated in `arena`, and all else is freed on return.
#pragma once

#include "validator/launch/options.h"

typedef struct {
    const Cubin *cubins[VERSIONS];
    const ValidationOptions *options;
    bool same_data;
} EmulatedPair;

// Runs as many of the launch's blocks as the step budget allows, and then looks for grounds to trust the
// result. The launch must fit both versions. `differs` is false when the versions are identical.
bool emulate_launch(Arena *arena, const EmulatedPair *pair, const Launch *launch, bool differs,
                    Comparison *comparison, Error *error);

// Looks for such grounds after different versions agreed on a GPU.
bool review_gpu_launch(Arena *arena, const EmulatedPair *pair, const Launch *launch, Comparison *comparison,
                       Error *error);

// Makes up launches until every edit of the function has been exercised.
void compare_made_up_launches(Arena *arena, const EmulatedPair *pair, const char *function,
                              Comparison *comparison);
