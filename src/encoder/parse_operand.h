// One operand's text, read as a given form would hold it.
#pragma once

#include "isa/instruction.h"

enum { MAX_OPERAND_TEXT = 128 };

// `text` has no blanks. `next_offset` is what a relative target counts from.
bool parse_operand(const OperandForm *form, const char *text, uint32_t next_offset, Operand *operand,
                   bool *reuse);
