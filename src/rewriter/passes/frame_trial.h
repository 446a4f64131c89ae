// Tries a move to registers on a copy of the function, where the estimate of pressure.h finds no room. That
// estimate gives each word a register, though many hold constants or equal values.
#pragma once

#include "rewriter/analysis/frame.h"
#include "rewriter/target/target.h"

typedef enum { NO_ROOM, ROOM_AS_IT_IS, ROOM_IF_HOISTED } Room;

// Whether the words fit in registers, if need be at the price of resident warps, or only after hoist_selects.
// If so, the function's budget has risen to what they need. `gain` is the share of the kernel's time that the
// move saves.
Room make_room(const Frame *frame, const Target *target, const bool *is_moved, double gain, bool is_forced);
