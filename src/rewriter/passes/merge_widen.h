// Turns a group of narrow accesses into a wide one, and tells beforehand what that takes.
#pragma once

#include "rewriter/analysis/forecast.h"
#include "rewriter/passes/merge_groups.h"

// Sets `site`. `numbers` are from number_insts.
void choose_site(Group *group, const uint32_t *numbers, bool loads_late);

// The words of the wide access live longer than its members' data did.
void add_group_ranges(Forecast *forecast, const Group *group);

// An estimate of the instructions that will take the pieces out of the wide access, or put them in.
unsigned count_packing(const Group *group);

// An access like `narrow`, but for what `memory` says. A load has no `words`.
Inst *build_access_like(Builder *builder, const Inst *narrow, Memory memory, Value *const *words);

// Groups must be widened in the order of their first members. `numbers` has the first `numbered`
// instructions.
void widen_group(Function *function, const Group *group, const uint32_t *numbers, uint32_t numbered);
