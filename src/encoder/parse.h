// Text to instructions.
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "isa/instruction.h"

// Reads what print_instruction writes, up to a semicolon or the end of the string. `offset` is the
// instruction's place in its section. On failure `column`, if given, is the fault's index in `text`.
// The instruction lasts as long as `parts`.
bool parse_instruction(const Arch *arch, const char *text, uint32_t offset, Parts *parts,
                       Instruction *instruction, size_t *column, Error *error);
