// Instructions that compute a predicate are first paired by that predicate's number. That is wrong where an
// allocator has renamed predicates, or where one version computes once what the other computes twice.
#pragma once

#include "validator/alignment.h"

// Corrects the counterparts in the copy that was matched last.
void correct_decisions(Arena *arena, Alignment *alignment, const Copy *copy);
