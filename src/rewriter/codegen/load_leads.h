// A global load can only be scheduled early if nothing else uses its registers in between. So its result, and
// what its address is made from, get registers that are also free for a stretch before them: their lead.
#pragma once

#include "rewriter/analysis/liveness.h"
#include "rewriter/codegen/bundles.h"

typedef struct {
    const Bundles *bundles;
    bool *wants_lead; // by value; NULL when none does
    Pressures pressures;
    uint8_t *reserved; // by point: the registers that leads keep idle
} LoadLeads;

// For the loads of changed blocks.
LoadLeads find_load_leads(const Bundles *bundles);

// For a bundle that lives from `start` on in one block: a copy whose ranges begin earlier. False if it wants
// no lead, or if that would leave the rest of the block too few of `register_count` registers.
bool take_lead(LoadLeads *leads, const Bundle *bundle, uint32_t start, int register_count, Bundle *longer);
