// Finds which parameters must be multiples of what for an address to be aligned: its pointer, and the
// pitches and offsets that are added to that. These are only proposals, which assume_alignments confirms.
#pragma once

#include "rewriter/analysis/alignment.h"

typedef struct Pitches Pitches;

Pitches *find_pitches(Arena *arena, const Function *function, const Alignments *alignments);

// What holds if every parameter is a multiple of the widest access.
const Alignments *best_alignments(const Pitches *pitches);

// Asks that the lowest `bits` bits of the access's address be known.
void require_alignment(Pitches *pitches, const Inst *access, unsigned bits);

// What the requests so far take.
AlignedWords required_words(const Pitches *pitches);

// Whether the value may be the low word of a pointer among the parameters.
bool may_be_pointer_parameter(const Function *function, const Value *value);

// The parameter, or the pointer loaded from memory, to which offsets were added to give this low word of an
// address. NULL if none is found.
const Value *pointer_origin(const Function *function, const Value *address);
