// Selection of loads and stores.
#pragma once

#include "rewriter/ir/ir.h"

// Gives the access its machine instruction and its slots. What it cannot do itself, such as adding a large
// offset, is built before it, and has yet to be selected. Its constants have yet to be legalised.
bool select_access(Function *function, Inst *inst);
