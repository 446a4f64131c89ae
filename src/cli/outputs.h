// The files that a command is asked to write: those of --output, --report and --save.
#pragma once

#include "cli/options.h"

// Whether two paths lead to one file, or would once it exists.
bool same_file(const char *a, const char *b);

// Fails if one of them would replace another, or an input: an operand, a profile, a launch file or its data.
// Only --output may replace the binary, which is that of --into or else the first operand.
bool check_outputs(Arena *arena, const Arguments *arguments, Error *error);

// Fails if `path` is a profile, a launch file or its data.
bool check_compiler_output(Arena *arena, const Arguments *arguments, const char *path, Error *error);

// Whether one of them is standard output, which must then carry nothing else.
bool stdout_is_taken(const Arguments *arguments);
