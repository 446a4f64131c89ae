#include "rewriter/codegen/load_leads.h"

#include "rewriter/analysis/cost.h"

enum { LEAD_POINTS = 256, MAX_ADDRESS_DEPTH = 4 };
// For the stack pointer, and for the alignment of tuples.
enum { SPARE_REGISTERS = 2 };

static void mark_with_operands(LoadLeads *leads, const Inst *inst, unsigned depth) {
    EACH_RESULT (result, inst)
        leads->wants_lead[result->id] = true;
    EACH_ARG (arg, inst) {
        const Inst *def = arg->value->def;
        if (depth < MAX_ADDRESS_DEPTH && def && def->block == inst->block && def->op != IR_PHI &&
            def->op != IR_COPY && !def->effects && !leads->wants_lead[arg->value->id])
            mark_with_operands(leads, def, depth + 1);
    }
}

LoadLeads find_load_leads(const Bundles *bundles) {
    const Function *function = bundles->function;
    LoadLeads leads = {.bundles = bundles};
    EACH_BLOCK (block, function)
        for (const Inst *inst = block->first; inst && block->is_changed; inst = inst->next) {
            if (inst->op != IR_LOAD || !is_global_access(inst))
                continue;
            if (!leads.wants_lead)
                leads = (LoadLeads){bundles, NEW(bundles->arena, bool, function->value_count),
                                    find_pressures(bundles->arena, function),
                                    NEW(bundles->arena, uint8_t, bundles->intervals.point_count)};
            mark_with_operands(&leads, inst, 0);
        }
    return leads;
}

bool take_lead(LoadLeads *leads, const Bundle *bundle, uint32_t start, int register_count, Bundle *longer) {
    const Value *value = bundle->members->value;
    if (!leads->wants_lead || !leads->wants_lead[value->id])
        return false;
    uint32_t block = value->def->block->id;
    uint32_t first = start - MIN(start - leads->bundles->intervals.block_start[block], (uint32_t)LEAD_POINTS);
    int width = bundle->high - bundle->low + 1;
    int idle = register_count - (int)leads->pressures.in[block].general - SPARE_REGISTERS;
    for (uint32_t point = first; point < start; point++)
        if (leads->reserved[point] + width > idle)
            return false;
    for (uint32_t point = first; point < start; point++)
        leads->reserved[point] += width;
    *longer = *bundle;
    longer->ranges.items =
        arena_copy(leads->bundles->arena, bundle->ranges.items, bundle->ranges.count * sizeof(LiveRange));
    VEC_EACH (range, &longer->ranges)
        if (range == longer->ranges.items || range[-1].lane != range->lane)
            range->from = first;
    return true;
}
