// Which registers and predicates hold a demanded value at each point.
#pragma once

#include "rewriter/analysis/analysis.h"

// A general register's value over the points [start, end]. Instruction i reads at point 2i and writes at
// 2i + 1. A lifetime runs on through phis, and is named by its last value.
typedef struct {
    ValueId value;
    uint32_t start, end;
    Location location;
} Lifetime;

typedef VEC(Lifetime) Lifetimes;

Lifetimes find_lifetimes(const Analysis *analysis);

// By instruction: the predicates that it accesses or that live across it.
const uint8_t *find_busy_predicates(const Analysis *analysis);

// The most general registers that are live at once.
uint32_t find_register_pressure(const Analysis *analysis);
