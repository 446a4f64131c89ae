// How to validate.
#pragma once

#include "validator/comparison.h"
#include "validator/launch_file.h"

enum { DEFAULT_STEP_BUDGET = 400000 };

// A zeroed one gives the defaults.
typedef struct {
    Backend backend;
    Launches launches;    // a kernel that has none here gets made-up ones, in the emulator
    uint64_t step_budget; // warp-instructions of A in one emulated launch
    uint64_t seed;
    // A launch contract that B may rely on. Made-up launches keep to it, and to the limits that B declares.
    uint32_t block[3]; // {N, 0, 0} is any shape of at most N threads
    bool limit_shared;
    uint32_t shared_bytes; // with `limit_shared`, the most dynamic shared memory
} ValidationOptions;
