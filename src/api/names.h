// Function names as people write them.
#pragma once

#include "base/arena.h"

// The name itself unless it is a mangled C++ one.
const char *demangle(Arena *arena, const char *name);

// Whether the shell pattern matches the name, its demangled form, or that without return type, template
// arguments and parameters. A NULL pattern matches everything.
bool name_matches(Arena *arena, const char *pattern, const char *name);
