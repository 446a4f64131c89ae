// The options of a rewrite. The command line and the C API set them by the same names.
#pragma once

#include "base/arena.h"
#include "rewriter/plan.h"

enum { MAX_THREADS = 256 };

typedef struct {
    RewritePlan plan;
    const char *kernels; // a pattern, or NULL for all
    int only_sm, raw_sm; // or 0
    uint32_t threads;    // 0: one for each core
    bool verify;
    const char *launch_file;  // for `verify`, or NULL
    const char *profile_file; // or NULL
} Settings;

Settings default_settings(void);

bool is_setting(const char *name);

// `value` is "" for a flag. An error's message begins with the name.
bool settings_set(Arena *arena, Settings *settings, const char *name, const char *value, Error *error);

// Refuses settings that make no sense together.
bool settings_check(const Settings *settings, Error *error);
