// Removes the need for copies once all has a register, by moving one side to the other's. That can never make
// the allocation fail.
#pragma once

#include "rewriter/codegen/lower.h"
#include "rewriter/codegen/register_file.h"

// `files` is by RegFile. The copies stay, with both sides in one register.
void coalesce_copies(Bundles *bundles, RegisterFile *files, const LoweringOptions *options);

// Whether the copy may go if both its sides are in one register.
bool is_coalescible(const Inst *inst, const LoweringOptions *options);
