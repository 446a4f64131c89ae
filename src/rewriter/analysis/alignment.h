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

typedef VEC(AlignedPointer) AlignedWords;

// What `alignments` become for a launch in which those words of the parameters are multiples as given.
const Alignments *assume_alignments(Arena *arena, const Alignments *alignments, AlignedWords words);

Residue residue_of(const Alignments *alignments, const Value *value);
// After the input's view, and looking through a guard that its user shares.
Residue residue_of_input(const Alignments *alignments, const Arg *input);

static inline unsigned trailing_zeros_of(Residue residue) {
    return residue.root ? 0 : (unsigned)__builtin_ctz(residue.offset | 1U << residue.bits);
}

// Of a load's or a store's address.
Residue address_residue(const Alignments *alignments, const Inst *access);

// The same, given that the accesses which dominate it have not trapped. It has no root, and perhaps no bits.
Residue proven_residue(const Alignments *alignments, const Inst *access);
