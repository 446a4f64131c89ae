// Compares how two versions order their threads. A run cannot show a barrier, fence or atomic to be missing:
// the emulator makes each access at once and in one fixed order, and a GPU usually wins the race too.
#pragma once

#include "validator/edits/edits.h"

// An instruction that synchronises or traps, and that the other version lacks or has elsewhere. NULL when
// there is none.
const char *synchronisation_difference(Arena *arena, const Edits *edits);
