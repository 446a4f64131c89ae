// A text section as a flat list of instructions.
#pragma once

#include "isa/bundle.h"
#include "isa/kernel.h"

typedef struct {
    Word word;
    uint32_t offset;
    uint32_t control; // its code, packed as in a control word
} SectionWord;

// Reads the word at `offset`, or after the control word there, and moves past it. False at the end.
static inline bool next_word(const Arch *arch, Bytes code, uint32_t *offset, SectionWord *next) {
    uint32_t at = *offset, bundle = at & -arch->bundle_bytes;
    if (!bytes_hold(code, at, arch->word_bytes))
        return false;
    uint64_t control_word = arch->bundle_bytes ? load_bytes(code.data + bundle, 8) : 0;
    bool has_control_word = arch->bundle_bytes && is_control_word(arch, control_word);
    if (has_control_word && at == bundle && !bytes_hold(code, at += 8, 8))
        return false;
    Word word = load_word(arch, code.data + at);
    uint64_t control = has_control_word ? control_word >> control_position(arch, (at - bundle) / 8 - 1)
                                        : word_bits(word, CONTROL_START, 21);
    *next = (SectionWord){word, at, (uint32_t)control};
    *offset = at + arch->word_bytes;
    return true;
}

// Decodes the instruction at `offset`, or after the control word there, and moves past it. False at the end.
bool decode_next(const Arch *arch, Bytes code, uint32_t *offset, Parts *parts, Instruction *instruction);

// Every instruction in order, padding included and control words left out. Each has its offset in `origin`
// and its control code; targets are still byte offsets in their operands. Bytes after the last whole word
// are ignored. Returns how many instructions are unknown.
size_t decode_section(Arena *arena, const Arch *arch, Bytes code, Instructions *instructions);

// In such a list, the instruction that runs when control goes to `offset`: the one there, or the one after
// the control word there. -1 for any other offset.
int32_t section_index_at(const Arch *arch, const Instructions *instructions, uint64_t offset);
