// Instructions to bits.
#pragma once

#include "isa/instruction.h"

// Builds the word from the instruction's form and fields; from sm_70 that includes the control code.
// False when a field does not fit. An unknown instruction gives its original word.
bool encode_instruction(const Arch *arch, const Instruction *instruction, uint32_t offset, Word *word);

// Replaces one operand in a word of that form.
bool encode_operand(const Arch *arch, const Form *form, unsigned number, const Operand *operand,
                    uint32_t offset, Word *word);

// Puts the control code into a word that already has the rest. Before sm_70 it has no place there.
void encode_control(const Arch *arch, const Instruction *instruction, Word *word);

// Whether the fields of `form` can hold an operand of its kind, whatever the rest of the instruction is.
bool operand_fits(const Arch *arch, const OperandForm *form, const Operand *operand, uint32_t offset);

// After `parts`, which are the instruction's own, were edited: finds a form of the same opcode that holds
// them (an immediate where a register was, say), and brings word, widths and derived modifiers up to date. On
// failure nothing changes.
bool reselect_form(const Arch *arch, Parts *parts, Instruction *instruction);
