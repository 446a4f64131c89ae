// Makes up launches, then forces paths, then compares regions, until every edit has been exercised.
#pragma once

#include "validator/launch/options.h"
#include "validator/runs/runs.h"

// The result is allocated in `arena`, and all else in the testbed's.
void explore(Arena *arena, Testbed *testbed, const ValidationOptions *options, Comparison *comparison);

// For a launch on which the versions have agreed: looks at other blocks, other orders and other paths of it,
// and at the edits that it did not reach. A difference there is no difference on that launch, so it only
// turns the verdict in `comparison` to undecided.
void explore_around(Arena *arena, Testbed *testbed, const ValidationOptions *options, const Launch *launch,
                    Comparison *comparison);
