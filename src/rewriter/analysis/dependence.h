// Which values are computed from which.
#pragma once

#include "rewriter/analysis/analysis.h"

typedef VEC(ValueId) ValueList;

// Marks those of the `asked` values that are computed from marked ones, or with `through_branches` also
// chosen by them. It may mark other dependents too. `marked` is by value, and starts with all the results
// of an instruction or none.
void mark_dependents(const Analysis *analysis, bool *marked, const ValueList *asked, bool through_branches);

// The predicate that decides how the block ends, or 0.
static inline ValueId branch_condition(const Analysis *analysis, const Block *block) {
    return block->successors.count > 1 ? operand_value(&analysis->values, block->end - 1, GUARD_OPERAND, 0)
                                       : 0;
}
