// What the user allows and asks of the rewriter for one kernel.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// docs/passes.md describes them.
#define EACH_PASS(X)                                                                                         \
    X(REPACK, "repack")                                                                                      \
    X(LOCAL, "local")                                                                                        \
    X(TABLES, "tables")                                                                                      \
    X(SHARED, "shared")                                                                                      \
    X(ARRAYS, "arrays")                                                                                      \
    X(MERGE, "merge")                                                                                        \
    X(PACKED, "packed")                                                                                      \
    X(SCHEDULE, "schedule")

#define PASS_ENUMERATOR(id, name) PASS_##id,
typedef enum { EACH_PASS(PASS_ENUMERATOR) PASS_COUNT } Pass;

// A set of passes is a mask of `1 << pass`.
enum { ALL_PASSES = (1 << PASS_COUNT) - 1 };

const char *pass_name(Pass pass);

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

bool plans_are_equal(const RewritePlan *a, const RewritePlan *b);
