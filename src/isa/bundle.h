// Control words: before sm_70, one precedes each few instructions and holds their control codes.
#pragma once

#include "base/bytes.h"
#include "isa/instruction.h"

static inline Word load_word(const Arch *arch, const uint8_t *bytes) {
    return (Word){load_bytes(bytes, 8), arch->bundle_bytes ? 0 : load_bytes(bytes + 8, 8)};
}

enum { KEPLER_SLOTS = 7, MAXWELL_SLOTS = 3 };

static inline unsigned bundle_slots(const Arch *arch) {
    return arch->family == FAMILY_MAXWELL ? MAXWELL_SLOTS : KEPLER_SLOTS;
}

static inline bool is_control_slot(const Arch *arch, uint64_t offset) {
    return arch->bundle_bytes && !(offset & (arch->bundle_bytes - 1));
}

// A control word with every code zero.
static inline uint64_t empty_control_word(const Arch *arch) {
    return arch->family == FAMILY_FERMI    ? UINT64_C(0x2000000000000007)
           : arch->family == FAMILY_KEPLER ? UINT64_C(0x0800000000000000)
                                           : 0;
}

// Kepler tells control words from instructions by their fixed bits, and its padding has none.
static inline bool is_control_word(const Arch *arch, uint64_t word) {
    uint64_t fixed = arch->family == FAMILY_FERMI    ? UINT64_C(0xf00000000000000f)
                     : arch->family == FAMILY_KEPLER ? UINT64_C(0xfc00000000000003)
                                                     : 0;
    return (word & fixed) == empty_control_word(arch);
}

static inline unsigned control_position(const Arch *arch, unsigned slot) {
    return arch->family == FAMILY_MAXWELL ? 21 * slot : 8 * slot + (arch->family == FAMILY_FERMI ? 4 : 2);
}

// The code at the bottom of `bits`.
static inline Control control_in_bits(const Arch *arch, uint32_t bits) {
    if (arch->family >= FAMILY_MAXWELL)
        return control_unpack(bits);
    return (Control){.write_barrier = NO_BARRIER, .read_barrier = NO_BARRIER, .kepler = (uint8_t)bits};
}

static inline uint64_t control_for_slot(const Arch *arch, Control control, unsigned slot) {
    uint64_t bits = arch->family == FAMILY_MAXWELL ? control_pack(control) : control.kepler;
    return bits << control_position(arch, slot);
}

// Where the instruction with this index lies when every bundle has its control word.
static inline uint32_t instruction_offset(const Arch *arch, size_t index) {
    // With constant divisors, as this is asked for every instruction.
    size_t control_words = arch->family == FAMILY_VOLTA     ? 0
                           : arch->family == FAMILY_MAXWELL ? index / MAXWELL_SLOTS + 1
                                                            : index / KEPLER_SLOTS + 1;
    return (uint32_t)(index + control_words) * arch->word_bytes;
}

// The address by which branches name the instruction at `offset`: its control word's, if it follows one.
static inline uint32_t branch_address(const Arch *arch, uint32_t offset) {
    return is_control_slot(arch, offset - arch->word_bytes) ? offset - arch->word_bytes : offset;
}
