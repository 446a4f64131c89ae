#include "rewriter/analysis/liveness.h"

typedef struct {
    uint64_t words[(LOCATION_COUNT + 63) / 64];
} LocationSet;

static bool holds(const LocationSet *set, unsigned location) {
    return set->words[location / 64] >> location % 64 & 1;
}

static void put(LocationSet *set, unsigned location, bool member) {
    set->words[location / 64] =
        (set->words[location / 64] & ~(UINT64_C(1) << location % 64)) | (uint64_t)member << location % 64;
}

// Whether what the location held before this result can still be needed after it.
static bool lets_through(const Analysis *analysis, ValueId result) {
    return result + 1 < analysis->values.all.count && value_of(analysis, result + 1)->kind == VALUE_MERGE &&
           analysis->demanded[result + 1];
}

static void summarise(const Analysis *analysis, const Block *block, LocationSet *used, LocationSet *killed) {
    const Values *values = &analysis->values;
    for (int32_t index = block->end; index-- > block->first;) {
        for (ValueId id = values->first_result[index]; id < values->first_result[index + 1]; id++) {
            if (value_of(analysis, id)->kind == VALUE_RESULT && !lets_through(analysis, id)) {
                put(used, value_of(analysis, id)->location, false);
                put(killed, value_of(analysis, id)->location, true);
            }
        }
        for (const Read *read = values->reads.items + values->first_read[index];
             read < values->reads.items + values->first_read[index + 1]; read++)
            if (analysis->needed[index] && analysis->demanded[read->value])
                put(used, read->location, true);
    }
}

static LocationSet *find_live_out(const Analysis *analysis) {
    const Cfg *cfg = &analysis->cfg;
    LocationSet *in = NEW(analysis->arena, LocationSet, cfg->blocks.count),
                *out = NEW(analysis->arena, LocationSet, cfg->blocks.count);
    LocationSet *killed = NEW(analysis->arena, LocationSet, cfg->blocks.count);
    VEC_EACH (block, &cfg->order)
        summarise(analysis, &cfg->blocks.items[*block], &in[*block], &killed[*block]);
    for (uint64_t grown = 1; grown;) {
        grown = 0;
        for (size_t position = cfg->order.count; position-- > 0;) {
            int32_t block = cfg->order.items[position];
            VEC_EACH (successor, &cfg->blocks.items[block].successors) {
                for (size_t word = 0; word < COUNT_OF(in->words); word++) {
                    uint64_t live = in[*successor].words[word],
                             added = live & ~killed[block].words[word] & ~in[block].words[word];
                    out[block].words[word] |= live;
                    in[block].words[word] |= added;
                    grown |= added;
                }
            }
        }
    }
    return out;
}

typedef struct {
    const Analysis *analysis;
    Liveness *liveness;
    LocationSet live;
    uint32_t ends[LOCATION_UNIFORM];
    uint32_t live_registers;
} Scan;

static void begin_lifetime(Scan *scan, Location location, uint32_t end) {
    if (is_register(location) && !holds(&scan->live, location)) {
        scan->ends[location] = end;
        scan->live_registers++;
    }
    put(&scan->live, location, true);
}

static void end_lifetime(Scan *scan, ValueId id, Location location, uint32_t start) {
    if (is_register(location)) {
        VEC_PUSH(scan->analysis->arena, &scan->liveness->lifetimes,
                 (Lifetime){id, start, scan->ends[location]});
        scan->live_registers--;
    }
    put(&scan->live, location, false);
}

static uint8_t live_predicates(const Scan *scan) {
    return (uint8_t)(scan->live.words[LOCATION_PREDICATE / 64] >> LOCATION_PREDICATE % 64);
}

static void scan_instruction(Scan *scan, int32_t index) {
    const Analysis *analysis = scan->analysis;
    const Values *values = &analysis->values;
    uint32_t point = 2 * (uint32_t)index;
    uint8_t *busy = &scan->liveness->busy_predicates[index];
    for (ValueId id = values->first_result[index]; id < values->first_result[index + 1]; id++) {
        Location location = value_of(analysis, id)->location;
        if (value_of(analysis, id)->kind == VALUE_MERGE)
            continue;
        begin_lifetime(scan, location, point + 1);
        *busy |= live_predicates(scan);
        // Units that take several passes may write before they have read everything.
        Unit unit = analysis->kernel->code.items[index].form->unit;
        end_lifetime(scan, id, location, unit == UNIT_TENSOR || unit == UNIT_TEXTURE ? point : point + 1);
        if (lets_through(analysis, id))
            begin_lifetime(scan, location, point);
    }
    for (const Read *read = values->reads.items + values->first_read[index];
         read < values->reads.items + values->first_read[index + 1]; read++)
        if (analysis->needed[index] && analysis->demanded[read->value])
            begin_lifetime(scan, read->location, point);
    *busy |= live_predicates(scan);
}

void liveness_build(const Analysis *analysis, Liveness *liveness) {
    const Cfg *cfg = &analysis->cfg;
    const LocationSet *live_out = find_live_out(analysis);
    *liveness = (Liveness){.busy_predicates = NEW(analysis->arena, uint8_t, analysis->kernel->code.count),
                           .pressure = NEW(analysis->arena, uint32_t, cfg->blocks.count)};
    Scan scan = {.analysis = analysis, .liveness = liveness};
    const Location *locations = analysis->values.location_of, *end = locations + analysis->values.slot_count;
    VEC_EACH (number, &cfg->order) {
        const Block *block = &cfg->blocks.items[*number];
        for (const Location *location = locations; location < end; location++)
            if (holds(&live_out[*number], *location))
                begin_lifetime(&scan, *location, 2 * (uint32_t)block->end - 1);
        for (int32_t index = block->end; index-- > block->first;) {
            liveness->pressure[*number] = MAX(liveness->pressure[*number], scan.live_registers);
            scan_instruction(&scan, index);
        }
        for (const Location *location = locations; location < end; location++)
            if (holds(&scan.live, *location))
                end_lifetime(&scan, value_on_entry(&analysis->values, *number, *location), *location,
                             2 * (uint32_t)block->first);
    }
}
