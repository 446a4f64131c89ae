// Rebuilds control codes from the dependences, after instructions were edited.
#pragma once

#include "flow/cfg.h"

// A new instruction's control code, and that of a line of text that gives none.
#define CONTROL_NONE ((Control){.write_barrier = NO_BARRIER, .read_barrier = NO_BARRIER})

// Makes every control code right. Blocks with an INSTRUCTION_EDITED or INSTRUCTION_AFTER_GAP mark get new
// stalls and waits; the others keep theirs unless a change elsewhere asks for more. It may insert NOP and
// TEXDEPBAR instructions, and then builds `cfg` again in `arena`. Fails with SASSFIX_UNSUPPORTED when it
// cannot be sure, and the kernel's codes are then unusable.
bool control_rebuild(Arena *arena, Kernel *kernel, Cfg *cfg, Error *error);
