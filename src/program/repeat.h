// Writes a loop out: its body once for each trip, with no branch back.
#pragma once

#include "program/cfg.h"

typedef struct {
    int32_t first, end; // instructions [first, end); the last is the branch back to the first
    uint32_t trips;
} Repetition;

typedef VEC(Repetition) Repetitions;

// Whether control and labels enter the body at its start only, and all its instructions may have copies.
// `label_counts` is from count_labels.
bool can_repeat(const Kernel *kernel, const Cfg *cfg, const uint32_t *label_counts, Repetition loop);

// By instruction, and for the end of the code: how many labels name it.
uint32_t *count_labels(Arena *arena, const Kernel *kernel);

// The loops are in code order and do not overlap. Each branch back must be taken in all trips but the last.
// The copies keep their origins, so whatever describes an instruction describes them too.
Kernel repeat_loops(Arena *arena, const Kernel *kernel, const Repetitions *loops);
