// The fields of a word that give a general register's number, and have no say in anything else.
#pragma once

#include "isa/instruction.h"

enum { MAX_REGISTER_FIELDS = 4 };

typedef struct {
    bool is_known; // for a caller that keeps these
    uint8_t count;
    uint8_t starts[MAX_REGISTER_FIELDS]; // each is as long as RZ's encoding, and within one half of the word
    uint8_t masks[MAX_REGISTER_FIELDS];  // that many low bits; 0 past the last field
    uint8_t reuse_flags;                 // those that mean nothing else, unless the instruction yields
} RegisterFields;

// Those that all the rows for a value of the table's key have in common.
RegisterFields find_register_fields(const Arch *arch, uint32_t key);

// An operand's own register, or the base of its address. NULL when it has neither.
static inline const Field *register_field(const OperandForm *form) {
    return form->kind == OPERAND_REGISTER ? &form->main.field : form->base;
}
