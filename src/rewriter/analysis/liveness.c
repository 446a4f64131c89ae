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

// Walks the code from its end to its start.
typedef struct {
    LiveSets sets;
    Lifetimes lifetimes;
    uint64_t live[MAX_WORDS];
    struct {
        ValueId value;
        uint32_t end;
    } open[LOCATION_COUNT]; // by slot, where it is live
} Scan;

static inline void open_lifetime(Scan *scan, unsigned slot, ValueId id, uint32_t end, bool is_wanted) {
    // Slots that are not to be opened share the last entry, which is no register's.
    unsigned entry = (is_wanted & !bits_hold(scan->live, slot)) ? slot : LOCATION_COUNT - 1;
    scan->open[entry].value = id;
    scan->open[entry].end = end;
    scan->live[slot / 64] |= (uint64_t)is_wanted << slot % 64;
}

static inline void close_lifetime(Scan *scan, unsigned slot, uint32_t start) {
    const Analysis *analysis = scan->sets.analysis;
    VEC_PUSH(
        analysis->arena, &scan->lifetimes,
        (Lifetime){scan->open[slot].value, start, scan->open[slot].end, analysis->values.location_of[slot]});
    bits_put(scan->live, slot, false);
}

static void scan_instruction(Scan *scan, int32_t index) {
    const Analysis *analysis = scan->sets.analysis;
    const Values *values = &analysis->values;
    uint32_t point = 2 * (uint32_t)index;
    EACH_RESULT (id, values, index) {
        unsigned slot = slot_of_value(values, id);
        if (value_of(analysis, id)->kind == VALUE_MERGE || slot >= scan->sets.register_slots)
            continue;
        // Units that take several passes may write before they have read everything.
        Unit unit = analysis->kernel->code.items[index].form->unit;
        open_lifetime(scan, slot, id, point + 1, true);
        close_lifetime(scan, slot, unit == UNIT_TENSOR || unit == UNIT_TEXTURE ? point : point + 1);
        if (lets_through(analysis, id))
            open_lifetime(scan, slot, id, point, true);
    }
    EACH_READ (read, values, index)
        open_lifetime(scan, (unsigned)values->slot_of[read->location], read->value, point,
                      keeps_alive(analysis, read) && is_register(read->location));
}

static bool leads_to_next(const Cfg *cfg, int32_t block) {
    VEC_EACH (successor, &cfg->blocks.items[block].successors)
        if (*successor == block + 1)
            return true;
    return false;
}

// From the start of the next block in the code to the end of this one, or with -1 to the start of the code.
static void scan_boundary(Scan *scan, int32_t block) {
    const Values *values = &scan->sets.analysis->values;
    uint64_t ending[MAX_WORDS], starting[MAX_WORDS];
    unsigned words = scan->sets.words;
    for (unsigned word = 0; word < words; word++)
        starting[word] =
            block < 0 ? 0 : live_out(&scan->sets, block)[word] & register_mask(&scan->sets, word);
    bool is_joined = block < 0 || leads_to_next(values->cfg, block);
    for (unsigned word = 0; word < words; word++)
        ending[word] = scan->live[word] & (is_joined ? ~starting[word] : UINT64_MAX);
    uint32_t point = block < 0 ? 0 : 2 * (uint32_t)values->cfg->blocks.items[block].end;
    EACH_BIT (slot, ending, words)
        if (!bits_hold(starting, slot) ||
            exit_state(values, block)[slot] != value_on_entry(values, block + 1, values->location_of[slot]))
            close_lifetime(scan, slot, point);
    for (unsigned word = 0; word < words; word++)
        starting[word] &= ~scan->live[word];
    EACH_BIT (slot, starting, words)
        open_lifetime(scan, slot, exit_state(values, block)[slot], point - 1, true);
}

Lifetimes find_lifetimes(const Analysis *analysis) {
    Scan scan = {.sets = find_live_sets(analysis)};
    VEC_RESERVE(analysis->arena, &scan.lifetimes, 2 * analysis->kernel->code.count);
    for (int32_t number = (int32_t)analysis->cfg.blocks.count; number-- > 0;) {
        const Block *block = &analysis->cfg.blocks.items[number];
        scan_boundary(&scan, number);
        for (int32_t index = block->end; block->reachable && index-- > block->first;)
            scan_instruction(&scan, index);
    }
    scan_boundary(&scan, -1);
    return scan.lifetimes;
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
