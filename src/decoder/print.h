// Instructions to text, spelled as NVIDIA's disassembler spells them.
#pragma once

#include <stddef.h>

#include "isa/instruction.h"

enum { MAX_INSTRUCTION_TEXT = 768 };

typedef struct {
    uint32_t next_offset; // of the word that follows, for targets that are printed as a distance
    const char *label;    // when set, printed in place of the code address that the instruction holds
    bool show_hidden;     // also print what NVIDIA's text leaves out, where it is not the default
} PrintOptions;

// Writes, for example, "@P0 IADD R0, R1, 0x4" with no semicolon, and returns its length. `options` may be
// NULL.
size_t print_instruction(const Arch *arch, const Instruction *instruction, const PrintOptions *options,
                         char text[static MAX_INSTRUCTION_TEXT]);
