// Instructions to bits.
#pragma once

#include "base/bytes.h"
#include "isa/bundle.h"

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

// Writes the word and the instruction's control code. Those of a bundle must be stored in their order.
static inline void store_instruction(const Arch *arch, const Instruction *instruction, Word word,
                                     uint8_t *code, uint32_t offset) {
    encode_control(arch, instruction, &word);
    store_bytes(code + offset, 8, word.low);
    if (!arch->bundle_bytes) {
        store_bytes(code + offset + 8, 8, word.high);
        return;
    }
    uint8_t *control_word = code + (offset & -arch->bundle_bytes);
    unsigned slot = (offset & (arch->bundle_bytes - 1)) / 8 - 1;
    uint64_t others = slot ? load_bytes(control_word, 8) : empty_control_word(arch);
    store_bytes(control_word, 8, others | control_for_slot(arch, instruction->control, slot));
}

// Whether the fields of `form` can hold an operand of its kind, whatever the rest of the instruction is.
bool operand_fits(const Arch *arch, const OperandForm *form, const Operand *operand, uint32_t offset);

// After `parts`, which are the instruction's own, were edited: finds a form of the same opcode that holds
// them (an immediate where a register was, say), and brings word, widths and derived modifiers up to date. On
// failure nothing changes.
bool reselect_form(const Arch *arch, Parts *parts, Instruction *instruction);
