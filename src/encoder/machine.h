// Makes machine instructions from an opcode, modifiers and operands.
#pragma once

#include "base/arena.h"
#include "isa/instruction.h"

// An opcode with the modifiers that would be printed, in their order. MOD_NONE may stand anywhere.
typedef struct {
    Opcode opcode;
    Modifier modifiers[5];
} Mnemonic;

#define MNEMONIC(opcode, ...) ((Mnemonic){opcode, {MOD_NONE, __VA_ARGS__}})

static inline Operand plain_operand(OperandKind kind, unsigned reg, uint32_t value) {
    return (Operand){.kind = kind, .reg = reg, .ureg = URZ, .descriptor = URZ, .value = value};
}

static inline Operand register_operand(unsigned reg) {
    return plain_operand(OPERAND_REGISTER, reg, 0);
}

static inline Operand predicate_operand(unsigned reg) {
    return plain_operand(OPERAND_PREDICATE, reg, 0);
}

static inline Operand integer_operand(uint32_t value) {
    return plain_operand(OPERAND_INTEGER, 0, value);
}

static inline Operand bank_operand(unsigned bank, uint32_t offset) {
    Operand operand = plain_operand(OPERAND_CONSTANT, RZ, offset);
    operand.bank = bank;
    return operand;
}

// Toggles OPERAND_WRITTEN, OPERAND_NEGATED or OPERAND_INVERTED.
static inline Operand flagged(Operand operand, unsigned flag) {
    operand.flags ^= flag;
    return operand;
}

// An instruction with its own parts. A copy of one still points into the original: see keep_machine.
typedef struct {
    Instruction instruction;
    Parts parts;
    uint8_t places[MAX_OPERANDS]; // the index in `instruction` of each operand that was given
} Machine;

// Operands are in printed order, and optional ones may be left out. False if no form holds them.
bool make_machine(const Arch *arch, Mnemonic mnemonic, const Operand *operands, unsigned count,
                  Machine *machine);

// Starts `machine` as a copy, whose parts can be edited and then given to reselect_form.
void copy_machine(const Instruction *instruction, Machine *machine);

Instruction *keep_machine(Arena *arena, const Machine *machine);

// From sm_90 the compiler loads a constant bank's words, and never makes them operands. Nor do we.
static inline bool takes_bank_operands(const Arch *arch) {
    return arch->sm < 90;
}
