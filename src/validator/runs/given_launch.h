// Runs a launch that the user gave in the emulator.
#pragma once

#include "validator/launch/options.h"
#include "validator/runs/runs.h"

// Runs as many of its blocks as the step budget allows. It must fit both versions. The result is allocated in
// `arena`.
bool compare_given_launch(Arena *arena, Testbed *testbed, const ValidationOptions *options,
                          const Launch *launch, Comparison *comparison, Error *error);
