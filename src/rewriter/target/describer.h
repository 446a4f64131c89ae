// Reads an instruction's sources as the inputs of an operation. Anything unexpected clears `understood`.
#pragma once

#include "rewriter/target/operation.h"

typedef struct {
    const Kernel *kernel;
    const Read *reads; // this and `known` may be NULL; see describe_operation
    const Known *known;
    const Instruction *instruction;
    const Memo *memo;
    Operation *operation;
    unsigned source_count;
    uint8_t sources[MAX_OPERANDS]; // the operands that are data, in printed order
    int predicate;                 // the last predicate operand that is read, or -1
    bool understood;
    bool uses_constants; // it has asked whether a register is constant
} Describer;

// `allowed` ends with MOD_NONE. Any other modifier changes the meaning, so the instruction stays opaque.
void allow_only(Describer *describer, const Modifier *allowed);
#define ALLOW(describer, ...) allow_only(describer, (const Modifier[]){__VA_ARGS__, MOD_NONE})

// The whole of a source. Its flags and suffixes are the caller's to read; `flags` are those that it will.
Input source_part(Describer *describer, unsigned number, unsigned part, unsigned flags);
const Operand *operand_of(const Describer *describer, const Input *input);
Input source_with(Describer *describer, unsigned number, unsigned flags);
Input plain_source(Describer *describer, unsigned number);
uint32_t constant_source(Describer *describer, unsigned number, uint32_t limit);
Input field_of(Input input, unsigned from, unsigned width, bool is_signed);
Input shifted(Input input, unsigned count);
// A source of 8, 16 or 32 bits, whose suffix says which byte or half.
Input selected_source(Describer *describer, unsigned number, unsigned width, bool is_signed, unsigned flags);
void add_input(Describer *describer, Input input);
void begin_operation(Describer *describer, OperationKind kind, uint32_t control);
