// The control-flow graph of a kernel, as one thread sees it.
#pragma once

#include "isa/kernel.h"

typedef struct {
    int32_t first, end; // instructions [first, end)
    Indices successors, predecessors;
    int32_t dominator;             // the immediate one; -1 for the entry and for unreachable blocks
    int32_t loop;                  // the header of the innermost loop that holds it, or -1
    uint32_t loop_depth;           // a subroutine's blocks count the loops around its deepest call
    bool reachable;                // an unreachable block has no edges
    uint32_t tree_first, tree_end; // its subtree, in a pre-order numbering of the dominator tree
} Block;

// Subroutines are part of the graph: a call's edge goes to the callee, and a return's edges go to the
// instruction after each of its calls. SYNC, BRK, CONT and Kepler's .S have an edge to the target that the
// convergence stack gives them; SSY, PBK and BSSY have none. Calls to other sections fall through.
typedef struct {
    VEC(Block) blocks; // in code order; the entry is the first
    int32_t *block_of; // by instruction
    Indices order;     // the reachable blocks in reverse post-order
} Cfg;

// Fails with SASSFIX_UNSUPPORTED when some transfer of control cannot be resolved.
bool cfg_build(Arena *arena, const Kernel *kernel, Cfg *cfg, Error *error);

// How often the block runs, by the usual guess that each of up to four loops goes round eight times.
static inline double loop_frequency(const Block *block) {
    return 1 << 3 * MIN(block->loop_depth, 4U);
}

static inline const Block *block_at(const Cfg *cfg, int32_t index) {
    return &cfg->blocks.items[cfg->block_of[index]];
}

// True when control may go anywhere but to the next instruction, so that it ends a block.
bool ends_block(const Instruction *instruction);

// True for a call to, or a return to, code in another section, which may read and change any register.
bool leaves_section(const Kernel *kernel, int32_t index);
