#include "rewriter/analysis/values.h"

#include "base/bits.h"

enum { MAX_STEPS_BACK = 4 };

typedef struct {
    Arena *arena;
    Values *values;
    ValueId latest[LOCATION_COUNT]; // while listing: the last value written, in code order
    bool is_read[LOCATION_COUNT];
    uint32_t write_counts[LOCATION_COUNT];
    Indices guarded;
    unsigned words;           // in a set of slots
    uint64_t *written, *phis; // by block: the slots that it writes, and that have a phi
} Numbering;

bool crosses_lanes(const Instruction *instruction) {
    Unit unit = instruction->form->unit;
    return unit == UNIT_WARP || unit == UNIT_TENSOR || unit == UNIT_TEXTURE || unit == UNIT_UNIFORM ||
           unit == UNIT_SYSTEM || instruction->opcode == OP_LDSM || instruction->opcode == OP_STSM;
}

// A read names the latest value in code order, which name_block corrects where that is another block's.
static inline void list_instruction(Numbering *numbering, int32_t index, const Access *accesses,
                                    unsigned read_count, unsigned write_count, bool may_not_happen) {
    Values *values = numbering->values;
    VEC_RESERVE(numbering->arena, &values->reads, read_count);
    Read *reads = values->reads.items + values->reads.count;
    for (unsigned i = 0; i < read_count; i++) {
        Access access = accesses[i];
        reads[i] =
            (Read){numbering->latest[access.location], index, access.location, access.operand, access.part};
        numbering->is_read[access.location] = true;
    }
    values->reads.count += read_count;
    VEC_RESERVE(numbering->arena, &values->all, 2 * write_count);
    Value *all = values->all.items;
    ValueId next = (ValueId)values->all.count, *register_result = &values->register_results[index];
    for (unsigned i = 0; i < write_count; i++) {
        Access access = accesses[read_count + i];
        if (!*register_result && access.location < LOCATION_PREDICATE && access.operand != IMPLICIT_OPERAND)
            *register_result = next;
        Value result = {VALUE_RESULT, .location = access.location, access.operand, access.part, index};
        all[next++] = result;
        result.kind = VALUE_MERGE;
        all[next] = result;
        next += may_not_happen;
        numbering->latest[access.location] = next - 1;
        numbering->write_counts[access.location] += 1 + may_not_happen;
    }
    values->all.count = next;
}

// A call to another section reads and writes every register that the code names.
static void list_call(Numbering *numbering, int32_t index) {
    const Values *values = numbering->values;
    Access everything[2 * LOCATION_COUNT];
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        everything[slot] = everything[values->slot_count + slot] =
            (Access){values->location_of[slot], IMPLICIT_OPERAND, 0};
    list_instruction(numbering, index, everything, values->slot_count, values->slot_count, false);
}

static void list_accesses(Numbering *numbering, bool with_calls) {
    Values *values = numbering->values;
    const Kernel *kernel = values->kernel;
    int32_t count = (int32_t)kernel->code.count;
    values->reads.count = numbering->guarded.count = 0;
    values->all.count = entry_value(LOCATION_COUNT);
    memset(numbering->latest, 0, sizeof numbering->latest);
    memset(numbering->write_counts, 0, sizeof numbering->write_counts);
    for (int32_t index = 0; index < count; index++) {
        values->first_read[index] = (uint32_t)values->reads.count;
        values->first_result[index] = (ValueId)values->all.count;
        values->register_results[index] = 0;
        const Memo *memo = memo_of(kernel, index);
        bool guarded = is_guarded(&kernel->code.items[index]);
        numbering->guarded.items[numbering->guarded.count] = index;
        numbering->guarded.count += guarded;
        list_instruction(numbering, index, memo->accesses, memo->read_count, memo->write_count, guarded);
        if (with_calls && leaves_section(kernel, index))
            list_call(numbering, index);
    }
    values->first_read[count] = (uint32_t)values->reads.count;
    values->first_result[count] = (ValueId)values->all.count;
    VEC_RESERVE(numbering->arena, &values->reads, USUAL_READS);
    memset(reads_of(values, count), 0, USUAL_READS * sizeof(Read));
}

static void number_slots(Numbering *numbering) {
    Values *values = numbering->values;
    memset(values->slot_of, 0xff, sizeof values->slot_of);
    for (unsigned location = 0; location < LOCATION_COUNT; location++) {
        if (!(numbering->is_read[location] | numbering->write_counts[location]))
            continue;
        values->slot_of[location] = (int16_t)values->slot_count;
        values->all.items[entry_value(values->slot_count)] =
            (Value){.kind = VALUE_ENTRY, .location = location, .site = -1};
        values->location_of[values->slot_count++] = location;
    }
}

// By slot, and by block.
static void index_writes(Numbering *numbering) {
    Values *values = numbering->values;
    values->first_write = NEW(numbering->arena, uint32_t, values->slot_count + 2);
    values->writes = NEW_RAW(numbering->arena, ValueId, values->all.count);
    uint32_t *next = values->first_write + 1;
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        next[slot + 1] = next[slot] + numbering->write_counts[values->location_of[slot]];
    const int32_t *block_of = values->cfg->block_of;
    for (ValueId id = values->first_result[0], end = (ValueId)values->all.count; id < end; id++) {
        const Value *value = &values->all.items[id];
        unsigned slot = (unsigned)values->slot_of[value->location];
        values->writes[next[slot]++] = id;
        bits_add(numbering->written + (size_t)block_of[value->site] * numbering->words, slot);
    }
}

// A join needs a phi for all that is written between its dominator and its predecessors.
static bool add_phis_of_join(Numbering *numbering, int32_t join, size_t *visited, size_t stamp) {
    const Block *blocks = numbering->values->cfg->blocks.items;
    const uint64_t *written = numbering->written;
    uint64_t *phis = numbering->phis + (size_t)join * numbering->words, grown = 0;
    VEC_EACH (predecessor, &blocks[join].predecessors) {
        for (int32_t block = *predecessor;
             block >= 0 && block != blocks[join].dominator && visited[block] != stamp;
             block = blocks[block].dominator) {
            visited[block] = stamp;
            for (size_t word = 0, at = (size_t)block * numbering->words; word < numbering->words;
                 word++, at++) {
                grown |= (written[at] | numbering->phis[at]) & ~phis[word];
                phis[word] |= written[at] | numbering->phis[at];
            }
        }
    }
    return grown;
}

static void add_phis_of_block(Numbering *numbering, int32_t block) {
    Values *values = numbering->values;
    VEC_RESERVE(numbering->arena, &values->all, values->slot_count);
    Value *next = values->all.items + values->all.count;
    EACH_BIT (slot, numbering->phis + (size_t)block * numbering->words, numbering->words)
        *next++ = (Value){.kind = VALUE_PHI, .location = values->location_of[slot], .site = block};
    values->all.count = (size_t)(next - values->all.items);
}

static void place_phis(Numbering *numbering) {
    Values *values = numbering->values;
    const Cfg *cfg = values->cfg;
    size_t stamp = 0, *visited = NEW(numbering->arena, size_t, cfg->blocks.count);
    for (bool grown = true; grown;) {
        grown = false;
        VEC_EACH (block, &cfg->order)
            if (cfg->blocks.items[*block].predecessors.count > (*block ? 1U : 0U))
                grown |= add_phis_of_join(numbering, *block, visited, ++stamp);
    }
    values->first_phi[0] = (ValueId)values->all.count;
    for (int32_t block = 0; block < (int32_t)cfg->blocks.count; block++) {
        add_phis_of_block(numbering, block);
        values->first_phi[block + 1] = (ValueId)values->all.count;
    }
}

// Twice the guard's value, plus its negation; 0 when there is none to go by.
static uint32_t guard_key(const Values *values, int32_t index) {
    const Instruction *instruction = &values->kernel->code.items[index];
    if (instruction->guard == PT || crosses_lanes(instruction))
        return 0;
    return reads_of(values, index)->value * 2 + instruction->guard_negated;
}

static ValueId seen_under(const Values *values, ValueId id, uint32_t guard) {
    const Value *value = &values->all.items[id];
    return id - (guard && value->kind == VALUE_MERGE && guard_key(values, value->site) == guard);
}

static void name_block(Values *values, int32_t number) {
    const Block *block = &values->cfg->blocks.items[number];
    ValueId *state = exit_state(values, number), first = values->first_result[block->first];
    Value *all = values->all.items;
    for (unsigned slot = 0; block->dominator < 0 && slot < values->slot_count; slot++)
        state[slot] = entry_value(slot);
    if (block->dominator >= 0)
        memcpy(state, exit_state(values, block->dominator), values->slot_count * sizeof *state);
    for (ValueId phi = values->first_phi[number], end = values->first_phi[number + 1]; phi < end; phi++)
        state[values->slot_of[all[phi].location]] = phi;
    for (Read *read = reads_of(values, block->first), *end = reads_of(values, block->end); read < end;
         read++) {
        ValueId on_entry = state[values->slot_of[read->location]];
        read->value = read->value < first ? on_entry : read->value;
    }
    for (ValueId id = first, end = values->first_result[block->end]; id < end; id++) {
        ValueId *held = &state[values->slot_of[all[id].location]];
        all[id].previous = *held;
        *held = id;
    }
}

static void look_under_guard(Values *values, int32_t index) {
    uint32_t guard = guard_key(values, index);
    for (Read *read = reads_of(values, index) + 1; guard && read < reads_of(values, index + 1); read++)
        read->value = seen_under(values, read->value, guard);
    // `@P R0 = a; @!P R0 = b` leaves nothing of what came before.
    EACH_RESULT (id, values, index) {
        Value *value = &values->all.items[id];
        if (value->kind == VALUE_MERGE)
            value->previous = seen_under(values, value[-1].previous, guard ? guard ^ 1 : 0);
    }
}

// Lists the value, unless it is known to be read already. There are too many for a branch to be predicted.
static inline ValueId *mark_read(Values *values, ValueId id, ValueId *pending) {
    Value *value = &values->all.items[id];
    *pending = id;
    pending += !value->is_read & (value->kind >= VALUE_MERGE);
    value->is_read = true;
    return pending;
}

// Most phis are of registers that are dead there, and the analyses need not look at those.
static void find_read_phis(Arena *arena, Values *values) {
    ValueId *bottom = NEW_RAW(arena, ValueId, values->all.count + 1), *top = bottom;
    for (const Read *read = values->reads.items, *end = read + values->reads.count; read < end; read++)
        top = mark_read(values, read->value, top);
    while (top > bottom) {
        ValueId id = *--top;
        if (values->all.items[id].kind == VALUE_MERGE)
            top = mark_read(values, values->all.items[id].previous, top);
        else
            for (size_t i = 0, count = phi_input_count(values, id); i < count; i++)
                top = mark_read(values, phi_input(values, id, i), top);
    }
    values->read_phis = bottom;
    uint32_t *first = values->first_read_phi = NEW(arena, uint32_t, values->cfg->blocks.count + 1);
    for (ValueId phi = values->first_phi[0], end = (ValueId)values->all.count; phi < end; phi++) {
        *top = phi;
        top += values->all.items[phi].is_read;
        first[values->all.items[phi].site + 1] = (uint32_t)(top - bottom);
    }
    for (size_t block = 0; block < values->cfg->blocks.count; block++)
        first[block + 1] = MAX(first[block], first[block + 1]);
}

static bool has_calls(const Kernel *kernel, const Cfg *cfg) {
    VEC_EACH (block, &cfg->blocks)
        if (leaves_section(kernel, block->end - 1))
            return true;
    return false;
}

void values_build(Arena *arena, const Kernel *kernel, const Cfg *cfg, Values *values) {
    size_t count = kernel->code.count;
    *values = (Values){.kernel = kernel, .cfg = cfg};
    VEC_RESERVE(arena, &values->all, entry_value(LOCATION_COUNT) + 3 * count);
    memset(values->all.items, 0, entry_value(LOCATION_COUNT) * sizeof(Value));
    VEC_RESERVE(arena, &values->reads, 3 * count);
    values->first_read = NEW_RAW(arena, uint32_t, count + 1);
    values->first_result = NEW_RAW(arena, ValueId, count + 1);
    values->register_results = NEW_RAW(arena, ValueId, count);
    values->first_phi = NEW_RAW(arena, ValueId, cfg->blocks.count + 1);
    Numbering numbering = {arena, values, .guarded.items = NEW_RAW(arena, int32_t, count)};
    list_accesses(&numbering, false);
    number_slots(&numbering);
    if (has_calls(kernel, cfg))
        list_accesses(&numbering, true);

    numbering.words = words_for_bits(values->slot_count);
    numbering.written = NEW(arena, uint64_t, cfg->blocks.count * numbering.words);
    numbering.phis = NEW(arena, uint64_t, cfg->blocks.count * numbering.words);
    index_writes(&numbering);
    place_phis(&numbering);
    values->exits = NEW_RAW(arena, ValueId, cfg->blocks.count * values->slot_count);
    VEC_EACH (block, &cfg->order)
        name_block(values, *block);
    for (int32_t block = 0; block < (int32_t)cfg->blocks.count; block++)
        if (!cfg->blocks.items[block].reachable)
            name_block(values, block);
    VEC_EACH (index, &numbering.guarded)
        look_under_guard(values, *index);
    find_read_phis(arena, values);
}

ValueId value_on_entry(const Values *values, int32_t block, Location location) {
    ValueId low = values->first_phi[block], high = values->first_phi[block + 1];
    while (low < high) {
        ValueId middle = low + (high - low) / 2;
        if (values->all.items[middle].location == location)
            return middle;
        if (values->all.items[middle].location < location)
            low = middle + 1;
        else
            high = middle;
    }
    int32_t dominator = values->cfg->blocks.items[block].dominator;
    int slot = values->slot_of[location];
    return dominator < 0 ? entry_value((unsigned)slot) : exit_state(values, dominator)[slot];
}

// The last value in that location before the instruction.
static ValueId search_writes(const Values *values, int32_t index, Location location) {
    int slot = values->slot_of[location];
    uint32_t low = values->first_write[slot], high = values->first_write[slot + 1];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (values->writes[middle] < values->first_result[index])
            low = middle + 1;
        else
            high = middle;
    }
    int32_t block = values->cfg->block_of[index];
    ValueId id = low > values->first_write[slot] ? values->writes[low - 1] : 0;
    return id < values->first_result[values->cfg->blocks.items[block].first]
               ? value_on_entry(values, block, location)
               : id;
}

// What instruction `index` finds in the place of `id`.
static ValueId still_there(const Values *values, ValueId id, int32_t index) {
    while (values->all.items[id].gone)
        id = values->all.items[id - (values->all.items[id].kind == VALUE_MERGE)].previous;
    return seen_under(values, id, guard_key(values, index));
}

ValueId value_before(const Values *values, int32_t index, Location location) {
    int slot = values->slot_of[location];
    if (slot < 0)
        return 0;
    int32_t block = values->cfg->block_of[index];
    // Back from the end of the block, which most writes are near.
    ValueId id = exit_state(values, block)[slot], first = values->first_result[index],
            end = values->first_result[values->cfg->blocks.items[block].end];
    for (unsigned steps = 0; id >= first && id < end; steps++) {
        if (steps == MAX_STEPS_BACK) {
            id = search_writes(values, index, location);
            break;
        }
        id = values->all.items[id - (values->all.items[id].kind == VALUE_MERGE)].previous;
    }
    return still_there(values, id, index);
}

ValueId value_overwritten(const Values *values, ValueId result) {
    return still_there(values, values->all.items[result].previous, values->all.items[result].site);
}
