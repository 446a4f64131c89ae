// Whether the registers suffice to keep words of the frame as values.
#pragma once

#include "rewriter/analysis/frame.h"
#include "rewriter/analysis/liveness.h"
#include "rewriter/target/target.h"

// How many general values may be live at once with that register count. A frame that goes altogether can
// free the stack pointer's register.
uint32_t room_for_values(const Frame *frame, const Target *target, uint32_t register_count, bool frame_goes);

// Whether no other word is used. `words` is by word.
bool is_whole_frame(const Frame *frame, const bool *words);

static inline unsigned free_predicates(const Pressures *pressures, const FrameAccess *access) {
    return PT - MIN(pressures->at[access->inst->id].predicates, (uint32_t)PT);
}

// The most general values that would be live at once, at the points where the change adds any. Each word in
// `is_variable` counts wherever it is live, even if a value that equals it is live too. `temporaries` is by
// access, or NULL.
uint32_t pressure_with(const Frame *frame, const Pressures *pressures, const bool *is_variable,
                       const uint8_t *temporaries);
