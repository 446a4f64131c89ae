// Which registers and predicates hold a demanded value at each point.
#pragma once

#include "rewriter/analysis/analysis.h"

// By instruction: the predicates that it accesses or that live across it.
const uint8_t *find_busy_predicates(const Analysis *analysis);

// The most general registers that are live at once.
uint32_t find_register_pressure(const Analysis *analysis);
