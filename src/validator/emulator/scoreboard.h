// Asynchronous operations. One owns its source and result registers until a wait covers it, and any use of
// them before that is a fault, since on a GPU the outcome would depend on timing.
#pragma once

#include "validator/emulator/machine.h"

// Before the current instruction: performs its waits, then checks its registers.
void scoreboard_admit(Machine *m);
// After it, if it is asynchronous.
void scoreboard_issue(Machine *m);

// Waits until at most `remaining` operations count on the barrier.
void scoreboard_wait(Machine *m, unsigned barrier, unsigned remaining);
// Kepler has no barriers: its hardware tracks all but texture results, which TEXDEPBAR counts.
void scoreboard_wait_for_textures(Machine *m, unsigned remaining);
// MEMBAR, and a BAR that blocks at once, wait until the accesses before them have read their registers.
void scoreboard_fence(Machine *m);
// Completes everything.
void scoreboard_drain(Machine *m);
void scoreboard_land_copies(Machine *m, size_t count);
