// Reads the text that print_function writes, so that tests can be written in the IR.
#pragma once

#include "rewriter/ir/ir.h"

// `source` gives the architecture, the resources and the constant banks. The result is for passes and
// selection: it knows nothing of the source's code. Errors begin "line N: ".
bool parse_function(Arena *arena, const Kernel *source, const char *text, Function **function, Error *error);
