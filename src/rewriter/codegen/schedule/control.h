// Rebuilds control codes from the dependences, after instructions were edited.
#pragma once

#include "program/cfg.h"

// Makes every control code right. Blocks with an INSTRUCTION_EDITED or INSTRUCTION_AFTER_GAP mark get new
// stalls and waits; the others keep theirs unless a change elsewhere asks for more. It may insert NOP and
// TEXDEPBAR instructions, and then builds `cfg` again in `arena`. Fails with SASSFIX_UNSUPPORTED when it
// cannot be sure, and the kernel's codes are then unusable.
bool control_rebuild(Arena *arena, Kernel *kernel, Cfg *cfg, Error *error);
