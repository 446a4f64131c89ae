// Which files a compiler's command line wrote.
#pragma once

#include <sys/stat.h>

#include "base/vec.h"

typedef struct {
    const char *path;
    struct stat before; // zeroed when the file did not exist
} CompilerOutput;
typedef VEC(CompilerOutput) CompilerOutputs;

// Call it before the compiler runs. The list is generous: what the compiler was asked to make shows in
// which of these change.
CompilerOutputs possible_outputs(Arena *arena, char **command);

bool was_written(const CompilerOutput *output);
