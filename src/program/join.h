// Kepler's `.S` suffix, with which an instruction also joins the threads that diverged.
#pragma once

#include "base/arena.h"
#include "isa/instruction.h"

// Sets or clears it. False if the instruction has no such flag.
bool set_join_flag(Arena *arena, const Arch *arch, Instruction *instruction, bool on);
// The NOP.S that does the joining of an instruction with that flag.
Instruction join_for(Arena *arena, const Arch *arch, const Instruction *joining);
