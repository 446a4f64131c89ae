// The pairs of instructions that the timing probe measures, laid out as the tables of its results.
#pragma once

#include "base/bytes.h"
#include "base/text.h"
#include "base/vec.h"
#include "isa/access.h"

// The registers that a pair may use. The probe keeps its own above them.
enum { FIRST_PROBE_REGISTER = 44, FIRST_PROBE_UNIFORM = 48 };

// One register of one instruction of instructions.def or maxwell_instructions.def.
typedef struct {
    const char *text;
    bool asynchronous;
    LocationRange tuple; // empty where the two instructions share no register
    uint8_t part;        // the register's place in the tuple
} Port;

typedef VEC(Port) Ports;

typedef enum { READ_AFTER_WRITE, WRITE_AFTER_WRITE, WRITE_AFTER_READ, UNRELATED } PairKind;

typedef struct {
    const Arch *arch;
    const char *name;
    PairKind kind;
    Ports rows, columns; // the first instruction, and the second
} PairTable;

typedef VEC(PairTable) PairTables;

// Of those instructions that the architecture has.
PairTables pair_tables(Arena *arena, const Arch *arch);

typedef struct {
    const Arch *arch;
    PairKind kind;
    const char *texts[2];
    Instruction instructions[2];
    bool asynchronous[2];
    const char *twin; // the first instruction, on registers that the second does not use
    Location shared;
    bool shares_address; // the shared register is part of the reader's address
    bool second_waits;   // for the barriers of the first
} Pair;

// False for a pair that cannot be measured: its tuples do not line up, or an address would be invalid.
bool pair_build(Arena *arena, const PairTable *table, size_t row, size_t column, Pair *pair);

// The operand that holds an address in registers, or NULL.
const Operand *address_of(const Instruction *instruction);

// "IMAD R2, R4, R6, R8 : R6".
const char *port_name(Arena *arena, const Port *port);

// The lines of the results that come before a table's rows.
const char *table_heading(Arena *arena, const PairTable *table);

// NULL if the timing rules keep the pair at least the measured distance apart, or else what they lack.
const char *pair_shortfall(Arena *arena, const Pair *pair, unsigned measured);

bool needs_barriers(Arena *arena, const Arch *arch, const Instruction *instruction);
