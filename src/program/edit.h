// Changes to a kernel's instruction list. They are collected against the current indices, so that analyses
// stay valid, and applied together.
#pragma once

#include "program/cfg.h"

typedef struct {
    int32_t slot; // twice the instruction's index, plus one when it goes after it
    Instruction instruction;
} Insertion;

typedef struct {
    Arena *arena;
    Kernel *kernel;
    bool *deleted;
    VEC(Insertion) insertions, joins; // joins: Kepler's NOP.S, which go last in their slots
    size_t changes;
} Edit;

Edit edit_begin(Arena *arena, Kernel *kernel);

// Takes effect at once. The new instruction inherits the old one's origin, control code and `.S`.
void edit_replace(Edit *edit, int32_t index, const Instruction *instruction);

// A deleted instruction's labels and waits pass to the next one. Kepler's `.S` stays behind as a NOP.S.
void edit_delete(Edit *edit, int32_t index);

// Insertions at one place keep their order, and any `target` in them is a current index. Those before an
// instruction take over its labels; those after it run only when control falls through it or
// returns from it. A `.S` moves behind them.
void edit_insert_before(Edit *edit, int32_t index, const Instruction *instruction);
void edit_insert_after(Edit *edit, int32_t index, const Instruction *instruction);

// Rebuilds the list, moves every label and sets the marks. Returns whether anything changed.
bool edit_commit(Edit *edit);

// Sets or clears Kepler's `.S`. False if the instruction has no such flag.
bool set_join_flag(Arena *arena, const Arch *arch, Instruction *instruction, bool on);
// The NOP.S that does the joining of an instruction with that flag.
Instruction join_for(Arena *arena, const Arch *arch, const Instruction *joining);
