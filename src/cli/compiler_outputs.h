// Which files a compiler's command line wrote.
#pragma once

#include <sys/stat.h>

#include "base/vec.h"

typedef struct {
    const char *path;
    unsigned rank;      // 0 for the likeliest reading of the command line
    struct stat before; // zeroed when the file did not exist
} CompilerOutput;
typedef VEC(CompilerOutput) CompilerOutputs;

typedef struct {
    CompilerOutputs candidates; // by rank
    bool makes_binary;          // unlike --version, -E or -ptx
} Compilation;

// Call it before the compiler runs. Compilers read options differently, so there are several candidates.
Compilation describe_compilation(Arena *arena, char **command);

// Call it afterwards. Only the best rank with a changed file counts: the other candidates may belong to other
// jobs of a parallel build.
CompilerOutputs written_outputs(Arena *arena, const Compilation *compilation);
