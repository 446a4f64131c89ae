// Edited text back into the binary that it was listed from.
#pragma once

#include "driver/binary.h"

typedef struct {
    Bytes image;               // empty when there are hazards
    size_t functions, changed; // in the text
    VEC(const char *) hazards; // each begins "LINE:COLUMN: "
} Reassembly;

// Functions that the text leaves out or leaves unchanged keep their bytes. The others get their control codes
// rebuilt, unless `keep_controls`, and are checked. Errors about the text begin "LINE:COLUMN: ".
bool reassemble(Arena *arena, const Binary *binary, Bytes text, bool keep_controls, Reassembly *result,
                Error *error);
