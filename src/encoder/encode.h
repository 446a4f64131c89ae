// Instructions to bits.
#pragma once

#include "base/bytes.h"
#include "isa/instruction.h"

// Builds the word from the instruction's form and fields; from sm_70 that includes the control code.
// False when a field does not fit. An unknown instruction gives its original word.
bool encode_instruction(const Arch *arch, const Instruction *instruction, uint32_t offset, Word *word);

// Replaces one operand in a word of that form.
bool encode_operand(const Arch *arch, const Form *form, unsigned number, const Operand *operand,
                    uint32_t offset, Word *word);

// Puts the control code into a word that already has the rest. Before sm_70 it has no place there.
static inline void encode_control(const Arch *arch, const Instruction *instruction, Word *word) {
    if (arch->family != FAMILY_VOLTA)
        return;
    uint64_t reuse_mask = instruction->form ? instruction->form->reuse_mask : 15;
    // An instruction that yields has no reuse flags.
    bool may_reuse = instruction->control.no_yield || !instruction->form;
    uint64_t fixed = low_mask(REUSE_START - CONTROL_START),
             flags = reuse_mask << (REUSE_START - CONTROL_START);
    uint64_t code = control_pack(instruction->control) & (may_reuse ? fixed | flags : fixed);
    word->high = (word->high & ~((fixed | flags) << (CONTROL_START - 64))) | code << (CONTROL_START - 64);
}

// Whether the fields of `form` can hold an operand of its kind, whatever the rest of the instruction is.
bool operand_fits(const Arch *arch, const OperandForm *form, const Operand *operand, uint32_t offset);

// After `parts`, which are the instruction's own, were edited: finds a form of the same opcode that holds
// them (an immediate where a register was, say), and brings word, widths and derived modifiers up to date. On
// failure nothing changes.
bool reselect_form(const Arch *arch, Parts *parts, Instruction *instruction);
