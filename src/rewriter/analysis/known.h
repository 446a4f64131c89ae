// The bits of an arithmetic result that are known from the known bits of its inputs.
#pragma once

#include "rewriter/analysis/analysis.h"

// Of a sum or a product. `is_joined`: the terms have no set bits in common, so they are only put side by
// side.
Known sum_known(const Analysis *analysis, const Operation *operation, bool *is_joined);

// Of a minimum or a maximum.
Known extreme_known(const Analysis *analysis, const Operation *operation);
