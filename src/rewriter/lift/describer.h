// What the rules that give instructions their meanings work with. A rule reads the instruction's sources as
// the inputs of an operation. Anything unexpected clears `understood`, and the instruction stays opaque.
#pragma once

#include "rewriter/ir/builder.h"

enum { MAX_DESCRIBED_INPUTS = INPUT_DATA + 4 };

typedef struct {
    Function *function;
    const Instruction *instruction;
    const Arg *reads; // every register that it reads, with its slot
    unsigned read_count;
    unsigned source_count;
    uint8_t sources[MAX_OPERANDS]; // the operands that are data, in printed order
    int predicate;                 // the last predicate operand that is read, or -1
    bool understood;

    // The meaning. Its outputs are the first `output_count` registers of the operand `output`.
    Inst *inst;
    Arg inputs[MAX_DESCRIBED_INPUTS];
    int output;
} Describer;

typedef void Rule(Describer *describer);

// One for each file of rules. NULL for an opcode that it has none for.
Rule *arithmetic_rule(const Instruction *instruction);
Rule *predicate_rule(const Instruction *instruction);
Rule *memory_rule(const Instruction *instruction);

// Fills in `inst`, whose inputs are then in the describer. False, with `inst` spoilt, if it stays opaque.
bool describe(Describer *describer);

// `allowed` ends with MOD_NONE. Any other modifier changes the meaning.
void allow_only(Describer *describer, const Modifier *allowed);
#define ALLOW(describer, ...) allow_only(describer, (const Modifier[]){__VA_ARGS__, MOD_NONE})

void begin_operation(Describer *describer, Op op, uint32_t control);
// The view of an immediate is applied at once.
void add_input(Describer *describer, Arg input);

Arg constant_input(const Describer *describer, uint32_t constant);
// The register `part` of an operand, or of an address's base. The immediate 0 for RZ.
Arg register_input(const Describer *describer, unsigned operand, unsigned part, bool uniform);
// A predicate operand, with its inversion.
Arg predicate_arg(Describer *describer, int operand);

// The whole of a source. Its flags and suffixes are the caller's to read; `flags` are those that it will.
Arg source_part(Describer *describer, unsigned number, unsigned part, unsigned flags);
const Operand *source_operand(const Describer *describer, unsigned number);
Arg source_with(Describer *describer, unsigned number, unsigned flags);
Arg plain_source(Describer *describer, unsigned number);
// Also from a register that a constant was moved to.
uint32_t constant_source(Describer *describer, unsigned number, uint32_t limit);
// A source of 8, 16 or 32 bits, whose suffix says which byte or half.
Arg selected_source(Describer *describer, unsigned number, unsigned width, bool is_signed, unsigned flags);
Arg field_of(Arg input, unsigned from, unsigned width, bool is_signed);
