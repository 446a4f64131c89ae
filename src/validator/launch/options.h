// How to validate.
#pragma once

#include "validator/launch/comparison.h"
#include "validator/launch/launch_file.h"

enum { DEFAULT_STEP_BUDGET = 400000 };

// A zeroed one gives the defaults.
typedef struct {
    Backend backend;
    Launches launches;    // a kernel that has none here gets made-up ones, in the emulator
    uint64_t step_budget; // warp-instructions of A in one emulated launch
    uint64_t seed;
    // The block that B was rewritten for, if known. Made-up launches try both it and its neighbours.
    uint32_t block[3];     // {N, 0, 0} is any shape of at most N threads
    bool limit_shared;     // the user has promised how much dynamic shared memory launches ask for
    uint32_t shared_bytes; // with `limit_shared`, the most dynamic shared memory
} ValidationOptions;
