// Makes copies vanish, by renaming one of their sides.
#pragma once

#include "rewriter/webs.h"

// An instruction whose only result could as well be the value `source`, which it reads.
typedef struct {
    int32_t index;
    ValueId source;
    bool is_lossy; // the two differ in bits that nothing demands
    bool leans;    // they agree only because of bits of the source that nothing demands
    bool is_tried;
} Copy;

typedef struct Copies {
    Copy *items;
    size_t count, capacity;
} Copies;

// The compiler's own copies are left for the end, so that a pass is judged by its own work.
typedef enum { COPIES_OF_PASSES, ALL_COPIES } CopyChoice;

bool has_untried_copy(const Kernel *kernel, const Copies *copies, CopyChoice choice);

// Deletes the copies whose two sides can share a register, and freezes those sides. Returns whether it had to
// leave some for another round.
bool coalesce_copies(Webs *webs, Edit *edit, Copies *copies, CopyChoice choice);
