// What the printer and the parser of the IR agree on. docs/ir.md describes the text.
#pragma once

#include "rewriter/ir/ir.h"

// Each list ends with NULL. The names of effects are in the order of their bits.
extern const char *const effect_names[], *const condition_names[], *const space_names[];
// "R", "UR", "P" and so on, for the files of registers.
extern const char *const file_names[];

// The names of the values of Inst.control, or NULL if it is a plain number or unused.
const char *const *control_names(Op op);

// The effects that the text leaves out.
uint8_t implied_effects(const Inst *inst);

// Registers that a machine instruction's text names with one word, such as a pair.
typedef struct {
    LocationRange range;
    bool is_result; // it is not read
} NamedRange;

// In printed order, without the guard. Returns how many there are.
unsigned find_named_ranges(const Instruction *instruction, NamedRange ranges[static 2 * MAX_RANGES]);
