// The results of `sassfix verify`, for the terminal and as JSON.
#pragma once

#include "cli/command.h"
#include "validator/launch/comparison.h"

typedef struct {
    const char *function;
    int sm;
    const char *backend;
    Comparison comparison;
    bool timed;
    Timing timings[VERSIONS];
} VerifyResult;

typedef struct {
    Arena *arena;
    bool quiet; // it prints nothing
    struct json_t *results;
    size_t counts[VERDICT_DIFFERENT + 1];
    size_t identical;    // functions whose code is the same in both, and that were not run
    size_t not_launched; // functions that differ, but that the launch file does not name
} VerifyReport;

VerifyReport verify_report_begin(Arena *arena, bool quiet);
// Prints the result at once.
void verify_report_add(VerifyReport *report, const VerifyResult *result);
// Prints the totals, and writes the JSON report unless `path` is NULL.
ExitCode verify_report_end(const VerifyReport *report, const char *path, Error *error);
