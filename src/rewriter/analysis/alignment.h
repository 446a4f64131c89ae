// The low bits of addresses: what aligns an access, and what keeps two accesses apart.
#pragma once

#include "rewriter/analysis/bits.h"

enum { ALIGNMENT_BITS = 4, WIDEST_ACCESS = 1 << ALIGNMENT_BITS };

// A number that equals `root + offset` in its lowest `bits` bits. With no root, those bits are known.
typedef struct {
    const Value *root;
    uint8_t bits, offset;
} Residue;

typedef struct Alignments Alignments;

const Alignments *find_alignments(Arena *arena, const Function *function);

// Of a load's or a store's address.
Residue address_residue(const Alignments *alignments, const Inst *access);

// The same, given that the accesses which dominate it have not trapped. It has no root, and perhaps no bits.
Residue proven_residue(const Alignments *alignments, const Inst *access);
