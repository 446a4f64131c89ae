// Floating-point immediates as NVIDIA's disassembler spells them, in any locale.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "isa/operand.h"

enum { MAX_FLOAT_TEXT = 48 };

size_t float_to_text(OperandKind kind, uint32_t bits, char text[static MAX_FLOAT_TEXT]);

// False unless all of `text` is a number. F32 rounds to nearest; the other formats take exact values only.
bool float_from_text(OperandKind kind, const char *text, uint32_t *bits);
