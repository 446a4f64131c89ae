// Instructions that compute a predicate are first paired by that predicate's number. That is wrong where an
// allocator has renamed predicates. They are then paired by what they compute, or else by what reads them.
#pragma once

#include "validator/edits/alignment.h"

// Corrects the counterparts in the copy that was matched last.
void correct_decisions(Arena *arena, Alignment *alignment, const Copy *copy);
