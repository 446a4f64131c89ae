// Changes to a kernel's instruction list, such as code generation could make. They are collected against the
// current indices, and applied together.
#pragma once

#include "program/insert.h"

typedef struct {
    Arena *arena;
    Kernel *kernel;
    Insertions insertions, joins; // joins: Kepler's NOP.S, which go last at their places
    size_t changes;
} Edit;

Edit edit_begin(Arena *arena, Kernel *kernel);

// Takes effect at once. The new instruction inherits the old one's origin, control code and `.S`.
void edit_replace(Edit *edit, int32_t index, const Instruction *instruction);

// A deleted instruction's labels and waits pass to the next one. Kepler's `.S` stays behind as a NOP.S.
void edit_delete(Edit *edit, int32_t index);

// See Insertion. A `.S` moves behind what is inserted after its instruction.
void edit_insert_before(Edit *edit, int32_t index, const Instruction *instruction);
void edit_insert_after(Edit *edit, int32_t index, const Instruction *instruction);

// Rebuilds the list, moves every label and sets the marks. Returns whether anything changed.
bool edit_commit(Edit *edit);
