// A function's code in the format of `cuobjdump -sass`.
#pragma once

#include "base/text.h"
#include "isa/kernel.h"

// Appends to `text`. `scratch` is a different arena from the text's.
void list_function(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text);
