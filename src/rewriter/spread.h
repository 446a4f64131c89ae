// Gives the short-lived values of rebuilt blocks registers that are idle around them, so that the scheduler
// can start loads early and overlap what is independent.
#pragma once

#include "rewriter/webs.h"

// The register count to build the webs with, or 0 when there is nothing to spread.
uint32_t spreading_limit(const Rewriter *rewriter);

void spread_webs(Webs *webs);
