// What `cc --strict` demands beyond a run without errors.
#pragma once

#include "cli/rewriting.h"

// Fails if the file's GPU code was all out of reach, if the profile could not be followed, or if new code
// found no room. A kernel that is left alone on its own merits is no failure.
bool check_all_was_done(Arena *arena, const Input *input, const BatchResult *result, Error *error);
