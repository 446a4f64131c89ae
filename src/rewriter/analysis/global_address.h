// The low bits of addresses: what aligns an access, and what keeps two accesses apart.
#pragma once

#include "rewriter/analysis/analysis.h"
#include "rewriter/target/memory.h"

enum { ALIGNMENT_BITS = 4, WIDEST_ACCESS = 1 << ALIGNMENT_BITS };

// A number that equals `root + offset` in its lowest `bits` bits. With no root, those bits are known.
typedef struct {
    ValueId root;
    uint8_t bits, offset;
} Residue;

// A root's low bits, as an access shows them that would trap if they were otherwise.
typedef struct {
    Residue known;
    ValueId root;
    int32_t block;
} Witness;

typedef struct {
    const Analysis *analysis;
    Residue *residues; // by value
    VEC(Witness) witnesses;
} Alignments;

// An access that traps unless it is aligned.
typedef struct {
    int32_t index;
    uint8_t address, bytes; // as in MemoryAccess
} AlignedAccess;

typedef VEC(AlignedAccess) AlignedAccesses;

static inline bool shows_alignment(const Instruction *instruction, const MemoryAccess *access) {
    return !is_guarded(instruction) && !(instruction->marks & INSTRUCTION_RELOCATED) &&
           access->space <= SPACE_SHARED && access->bytes > 1;
}

// `impure` lists, in code order, at least the instructions that have an address in memory, and `aligned`
// those of which shows_alignment holds.
void alignments_build(const Analysis *analysis, const Indices *impure, const AlignedAccesses *aligned,
                      Alignments *alignments);

// Of the address in that operand.
Residue address_residue(const Alignments *alignments, int32_t index, unsigned operand);

// What the witnesses that hold at the instruction make of the residue. It has no root, and perhaps no bits.
Residue proven_residue(const Alignments *alignments, int32_t index, Residue residue);
