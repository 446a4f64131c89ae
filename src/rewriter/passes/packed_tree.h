// Follows the bytes or halves of a packed word back through selects, sums, averages and phis, for as long as
// all its lanes are computed alike.
#pragma once

#include "rewriter/analysis/bits.h"

enum { MAX_LANES = 4, MAX_NODES = 96, MAX_PHI_INPUTS = 4 };

// Where a lane comes from.
typedef struct {
    Bit first; // its lowest bit, which the others follow; BIT_ZERO for a constant
    uint32_t constant;
    bool has_run; // it matters only where the guard of that bit's definition holds
} Term;

typedef enum {
    // Leaves.
    NODE_CONSTANT,
    NODE_WORD,
    NODE_SHUFFLE,
    // On unsigned lanes. Sums wrap.
    NODE_SUM,
    NODE_AVERAGE_DOWN,
    NODE_AVERAGE_UP,
    NODE_SELECT,
    NODE_PHI,
} NodeKind;

// A word to be computed.
typedef struct {
    Term lanes[MAX_LANES];
    NodeKind kind;
    uint32_t detail;  // the constant, or the shuffle's selector
    Value *values[2]; // a leaf's words, or a select's predicate
    Inst *site;       // the last of the instructions that compute its lanes
    unsigned input_count, inputs[MAX_PHI_INPUTS];
} Node;

static inline bool is_leaf(const Node *node) {
    return node->kind <= NODE_SHUFFLE;
}

typedef struct {
    const BitFacts *facts;
    const uint32_t *numbers; // from number_insts
    unsigned width;          // of a lane
    Node *nodes;             // the first is the packed word; there must be room for MAX_NODES
    unsigned node_count, steps;
    double saving; // in instructions run, if nothing else reads the lanes
} Tree;

// False unless the word with these bits can be computed whole, and that promises a saving.
bool grow_tree(Tree *tree, const Bits *bits, unsigned width);
