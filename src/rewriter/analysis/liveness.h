// Which registers and predicates hold a demanded value at each point.
#pragma once

#include "rewriter/analysis/analysis.h"

// A register's value over the points [start, end]. Instruction i reads at point 2i and writes at 2i + 1.
typedef struct {
    ValueId value;
    uint32_t start, end;
} Lifetime;

typedef struct {
    VEC(Lifetime) lifetimes;  // of general registers, one for each block that a value is live in
    uint8_t *busy_predicates; // by instruction: those that it accesses or that live across it
    uint32_t *pressure;       // by block: the most general registers that are live at once
} Liveness;

void liveness_build(const Analysis *analysis, Liveness *liveness);
