// Plans in the spelling of the options that would give them.
#pragma once

#include "base/arena.h"
#include "rewriter/plan/plan.h"

// "none", "all", "repack,local" or "-merge".
const char *pass_list_text(Arena *arena, uint32_t passes);

// "128", "16x8x1" or "auto".
const char *block_text(Arena *arena, const LaunchContract *contract);

// "--passes -merge --force shared --block 128x1x1"; for the default plan, "".
const char *plan_options_text(Arena *arena, const RewritePlan *plan);
