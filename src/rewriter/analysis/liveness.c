#include "rewriter/analysis/liveness.h"

#include "base/bits.h"

enum { MAX_WORDS = (LOCATION_COUNT + 63) / 64 };

// Sets of slots. General registers have the lowest slots.
typedef struct {
    const Analysis *analysis;
    unsigned words, register_slots;
    uint64_t *out; // by block
} LiveSets;

// Whether what the location held before this result can still be needed after it.
static bool lets_through(const Analysis *analysis, ValueId result) {
    return result + 1 < analysis->values.all.count && value_of(analysis, result + 1)->kind == VALUE_MERGE &&
           analysis->demanded[result + 1];
}

static bool keeps_alive(const Analysis *analysis, const Read *read) {
    return analysis->needed[read->instruction] & (analysis->demanded[read->value] != 0);
}

static unsigned slot_of_value(const Values *values, ValueId id) {
    return (unsigned)values->slot_of[values->all.items[id].location];
}

// From what is live after the instruction to what is live before it.
static void step_back(const Analysis *analysis, int32_t index, uint64_t *live, uint64_t *killed) {
    const Values *values = &analysis->values;
    EACH_RESULT (id, values, index)
        if (value_of(analysis, id)->kind == VALUE_RESULT && !lets_through(analysis, id)) {
            bits_put(live, slot_of_value(values, id), false);
            bits_add(killed, slot_of_value(values, id));
        }
    EACH_READ (read, values, index) {
        unsigned slot = (unsigned)values->slot_of[read->location];
        live[slot / 64] |= (uint64_t)keeps_alive(analysis, read) << slot % 64;
    }
}

static LiveSets find_live_sets(const Analysis *analysis) {
    const Cfg *cfg = &analysis->cfg;
    const Values *values = &analysis->values;
    size_t words = words_for_bits(values->slot_count), size = cfg->blocks.count * words;
    uint64_t *in = NEW(analysis->arena, uint64_t, 3 * size), *out = in + size, *killed = out + size;
    VEC_EACH (number, &cfg->order) {
        const Block *block = &cfg->blocks.items[*number];
        for (int32_t index = block->end; index-- > block->first;)
            step_back(analysis, index, in + *number * words, killed + *number * words);
    }
    for (uint64_t grown = 1; grown;) {
        grown = 0;
        for (size_t position = cfg->order.count; position-- > 0;) {
            int32_t block = cfg->order.items[position];
            for (size_t word = 0, at = block * words; word < words; word++, at++) {
                VEC_EACH (successor, &cfg->blocks.items[block].successors)
                    out[at] |= in[*successor * words + word];
                grown |= out[at] & ~killed[at] & ~in[at];
                in[at] |= out[at] & ~killed[at];
            }
        }
    }
    LiveSets sets = {analysis, (unsigned)words, 0, out};
    while (sets.register_slots < values->slot_count && is_register(values->location_of[sets.register_slots]))
        sets.register_slots++;
    return sets;
}

static const uint64_t *live_out(const LiveSets *sets, int32_t block) {
    return sets->out + (size_t)block * sets->words;
}

// The slots of general registers, in one word of a set.
static uint64_t register_mask(const LiveSets *sets, unsigned word) {
    return low_mask(sets->register_slots - MIN(sets->register_slots, 64 * word));
}

static uint8_t predicates_in(const Values *values, const uint64_t *set) {
    unsigned predicates = 0;
    for (unsigned number = 0; number < PT; number++) {
        int slot = values->slot_of[LOCATION_PREDICATE + number];
        predicates |= (unsigned)(slot >= 0 && bits_hold(set, (unsigned)slot)) << number;
    }
    return (uint8_t)predicates;
}

const uint8_t *find_busy_predicates(const Analysis *analysis) {
    const Values *values = &analysis->values;
    LiveSets sets = find_live_sets(analysis);
    uint8_t *busy = NEW(analysis->arena, uint8_t, analysis->kernel->code.count);
    VEC_EACH (number, &analysis->cfg.order) {
        const Block *block = &analysis->cfg.blocks.items[*number];
        uint64_t live[MAX_WORDS];
        memcpy(live, live_out(&sets, *number), sets.words * sizeof *live);
        for (int32_t index = block->end; index-- > block->first;) {
            uint64_t written[MAX_WORDS] = {0};
            step_back(analysis, index, live, written);
            busy[index] = predicates_in(values, live) | predicates_in(values, written);
        }
    }
    return busy;
}

uint32_t find_register_pressure(const Analysis *analysis) {
    LiveSets sets = find_live_sets(analysis);
    uint32_t pressure = 0;
    VEC_EACH (number, &analysis->cfg.order) {
        const Block *block = &analysis->cfg.blocks.items[*number];
        uint64_t live[MAX_WORDS], written[MAX_WORDS] = {0};
        memcpy(live, live_out(&sets, *number), sets.words * sizeof *live);
        for (int32_t index = block->end; index-- > block->first;) {
            uint32_t count = 0;
            for (unsigned word = 0; word < sets.words; word++)
                count += (uint32_t)__builtin_popcountll(live[word] & register_mask(&sets, word));
            pressure = MAX(pressure, count);
            step_back(analysis, index, live, written);
        }
    }
    return pressure;
}
