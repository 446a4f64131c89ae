// What the user allows and asks of the rewriter for one kernel.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EACH_PASS(X)                                                                                         \
    X(REPACK, "repack", "unpack/repack chains, copies and dead code")                                        \
    X(LOCAL, "local", "round trips through the stack; spills and out-parameters into free registers")        \
    X(TABLES, "tables", "stack copies of parameters and literal tables, read from their source")             \
    X(SHARED, "shared", "private arrays and spills into shared memory (needs --block)")                      \
    X(ARRAYS, "arrays", "small arrays indexed at run time into registers")                                   \
    X(MERGE, "merge", "split loads and stores into wide ones")                                               \
    X(PACKED, "packed", "arithmetic on packed words, and cheap conversions")                                 \
    X(SCHEDULE, "schedule", "reordering of changed blocks")

#define PASS_ENUMERATOR(id, name, summary) PASS_##id,
typedef enum { EACH_PASS(PASS_ENUMERATOR) PASS_COUNT } Pass;

// A set of passes is a mask of `1 << pass`.
enum { ALL_PASSES = (1 << PASS_COUNT) - 1 };

const char *pass_name(Pass pass);
const char *pass_summary(Pass pass);

// The user's promise about how the kernel is launched.
typedef struct {
    // Zeros: no contract. `--block N` is {N, 0, 0}: any shape of at most N threads.
    uint32_t block[3];
    uint32_t dynamic_shared_bytes; // the most that a launch asks for
    bool cooperative;              // the whole grid must stay resident, so occupancy may not fall
} LaunchContract;

typedef struct {
    uint32_t passes;
    uint32_t forced; // passes that act wherever it is safe, whatever the cost model says
    LaunchContract contract;
} RewritePlan;
