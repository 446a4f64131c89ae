// The text of `sassfix dis --edit`.
#pragma once

#include "base/text.h"
#include "isa/kernel.h"

void list_cubin_heading(size_t entry, const Arch *arch, Text *text);

// A function that cannot be lifted is listed too, with the reason, but its text must then stay as it is.
void list_function_for_editing(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text);

// The two cases of that, for the assembler to tell them apart in the same way.
bool lift_for_editing(Arena *arena, const Arch *arch, const CubinFunction *function, Kernel *kernel,
                      Error *error);
void list_unlifted(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text);
