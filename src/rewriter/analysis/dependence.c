// Walks back from the values that were asked about, and then carries the marks forward along the same links.
#include "rewriter/analysis/dependence.h"

typedef struct {
    ValueId dependent;
    uint32_t next; // the same input's next link, counted from 1
} Link;

typedef struct {
    const Analysis *analysis;
    uint32_t *first_link; // by value, counted from 1
    VEC(Link) links;
    ValueList pending;
} Slice;

static void link_input(Slice *slice, ValueId dependent, ValueId input) {
    Arena *arena = slice->analysis->arena;
    if (!slice->first_link[input])
        VEC_PUSH(arena, &slice->pending, input);
    VEC_PUSH(arena, &slice->links, (Link){dependent, slice->first_link[input]});
    slice->first_link[input] = (uint32_t)slice->links.count;
}

static void link_phi(Slice *slice, ValueId phi, bool through_branches) {
    const Analysis *analysis = slice->analysis;
    int32_t number = value_of(analysis, phi)->site;
    const Block *block = &analysis->cfg.blocks.items[number];
    if (through_branches && block->dominator >= 0 && block->loop != number)
        link_input(slice, phi, branch_condition(analysis, &analysis->cfg.blocks.items[block->dominator]));
    for (size_t i = 0, count = phi_input_count(&analysis->values, phi); i < count; i++)
        link_input(slice, phi, phi_input(&analysis->values, phi, i));
}

static void link_inputs(Slice *slice, ValueId id, bool through_branches) {
    const Analysis *analysis = slice->analysis;
    const Value *value = value_of(analysis, id);
    if (value->kind == VALUE_PHI && analysis->demanded[id])
        link_phi(slice, id, through_branches);
    if (value->kind == VALUE_PHI || value->kind == VALUE_ENTRY ||
        !is_reachable(&analysis->cfg, value->site) ||
        (!through_branches && value->location >= LOCATION_PREDICATE))
        return;
    // One result can stand for the reads, which keeps a call that writes every register cheap.
    if (id > analysis->values.first_result[value->site] && value[-1].kind == VALUE_RESULT &&
        (through_branches || value[-1].location < LOCATION_PREDICATE))
        link_input(slice, id, id - 1);
    else
        EACH_READ (read, &analysis->values, value->site)
            link_input(slice, id, read->value);
    if (value->kind == VALUE_MERGE)
        link_input(slice, id, value->previous);
}

void mark_dependents(const Analysis *analysis, bool *marked, const ValueList *asked, bool through_branches) {
    Slice slice = {analysis, .first_link = NEW(analysis->arena, uint32_t, analysis->values.all.count)};
    ValueList sources = {0};
    VEC_EACH (id, asked)
        link_input(&slice, *id, *id);
    while (slice.pending.count) {
        ValueId id = slice.pending.items[--slice.pending.count];
        if (marked[id])
            VEC_PUSH(analysis->arena, &sources, id);
        else
            link_inputs(&slice, id, through_branches);
    }
    while (sources.count)
        for (uint32_t at = slice.first_link[sources.items[--sources.count]]; at;
             at = slice.links.items[at - 1].next) {
            ValueId dependent = slice.links.items[at - 1].dependent;
            if (!marked[dependent])
                VEC_PUSH(analysis->arena, &sources, dependent);
            marked[dependent] = true;
        }
}
