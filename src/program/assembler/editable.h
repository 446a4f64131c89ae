// A Kernel as text with labels and control codes, which the assembler reads back.
#pragma once

#include "base/text.h"
#include "decoder/print.h"
#include "isa/kernel.h"

typedef struct {
    const Kernel *kernel;
    int32_t *numbers; // by instruction, and for the end: the N of its label LN, or -1
} Labels;

Labels number_labels(Arena *arena, const Kernel *kernel);

// The text does not depend on where the instruction lies, provided that a code address is given as `label`.
size_t print_editable(const Arch *arch, const Instruction *instruction, const char *label,
                      char text[static MAX_INSTRUCTION_TEXT]);

// The same for an instruction of the kernel, with its label.
size_t print_labelled(const Labels *labels, int32_t index, char text[static MAX_INSTRUCTION_TEXT]);

// "[s=2 y wait=0]", or on Kepler "[k=0x28]".
void append_control(Text *text, const Arch *arch, Control control);

// ".targets L1, L2", as a line.
void append_jump_table(Text *text, const Labels *labels, const JumpTable *table);

// The function's body: resources, labels and one line for each instruction.
void list_editable(Arena *scratch, const Kernel *kernel, Text *text);
