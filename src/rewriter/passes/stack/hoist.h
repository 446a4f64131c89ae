// Moves selects up to where their inputs are made, so that records need not all be live until one is read.
#pragma once

#include "rewriter/ir/ir.h"

// Of the instructions whose ids are `first_id` or more. The index's arithmetic moves up with them.
void hoist_selects(Function *function, uint32_t first_id);
