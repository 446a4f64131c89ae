// The steps of kernel_read that find code addresses which no instruction format reveals.
#pragma once

#include "isa/kernel.h"

// The first and the last branch to a label. `first` is -1 if control may also arrive in another way.
typedef struct {
    int32_t first, last;
} BranchSources;

typedef struct {
    Arena *arena;
    Kernel *kernel;         // its code still has the padding
    bool *labelled;         // by instruction: control may arrive other than from the one before
    Indices flow;           // the instructions that may transfer control or take an address
    BranchSources *sources; // by labelled instruction, or NULL
    bool for_reading;
    Error *error;
} Lifting;

// Gives `instruction` the label of the one at `offset`.
bool lift_label(Lifting *lifting, Instruction *instruction, uint64_t offset);

// The last instruction before `index` that writes the register on every path that leads there, or -1.
// It looks past a label only with `sources`, and if all branches to that label come from between the two.
int32_t straight_line_definition(const Lifting *lifting, int32_t index, const Operand *use);

// Likewise, the instruction that makes the address that a branch or a return uses, seen through moves.
int32_t address_source(const Lifting *lifting, int32_t index);

bool lift_return_addresses(Lifting *lifting);
bool lift_jump_tables(Lifting *lifting);
