// The edges between basic blocks, and the orders and dominators that follow from them.
#pragma once

#include "rewriter/ir/ir.h"

// The target must have no phis yet.
void add_edge(Function *function, BasicBlock *from, BasicBlock *to);
// Also drops the edge's input of each phi.
void remove_edge(BasicBlock *from, BasicBlock *to);

// After edges came or went: finds `reachable`, the dominator tree and both orders. A block that can no longer
// be reached loses its edges and its instructions.
void update_graph(Function *function);

size_t predecessor_number(const BasicBlock *block, const BasicBlock *predecessor);
