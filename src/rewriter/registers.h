// Renames registers: to make copies vanish, and to give the temporaries of passes a real place.
// The compiler's own choices stand unless one of those needs them changed.
#pragma once

#include "rewriter/rewriter.h"

// An instruction whose only result could as well be the value `source`, which it reads.
typedef struct {
    int32_t index;
    ValueId source;
} Copy;

typedef VEC(Copy) Copies;

// Deletes the copies whose two sides can share a register. Returns whether another round might find more.
bool coalesce_copies(Rewriter *rewriter, const Copies *copies);

// Makes the register count at most `limit`, or returns false.
bool fit_registers(Rewriter *rewriter, uint32_t limit);

// Gives the short-lived values of rebuilt blocks registers that are idle around them, so that the scheduler
// can start loads early and overlap what is independent (spread.c).
void spread_registers(Rewriter *rewriter);
