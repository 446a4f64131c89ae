// Text with labels and control codes to a Kernel. docs/assembler.md describes the language.
#pragma once

#include "isa/kernel.h"

// `text` holds one function's body. Errors begin "LINE:COLUMN: ", counting from `first_line`.
bool kernel_assemble(Arena *arena, const Arch *arch, const CubinFunction *function, Bytes text,
                     unsigned first_line, Kernel *kernel, Error *error);
