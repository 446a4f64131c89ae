#include "rewriter/analysis/values.h"

typedef struct {
    Arena *arena;
    Values *values;
    unsigned words; // in a set of slots
    uint64_t *phis; // by block: the slots that have a phi
} Numbering;

static ValueId entry_value(unsigned slot) {
    return 1 + slot;
}

static ValueId *exit_state(const Values *values, int32_t block) {
    return values->exits + (size_t)block * values->slot_count;
}

bool crosses_lanes(const Instruction *instruction) {
    Unit unit = instruction->form->unit;
    return unit == UNIT_WARP || unit == UNIT_TENSOR || unit == UNIT_TEXTURE || unit == UNIT_UNIFORM ||
           unit == UNIT_SYSTEM || instruction->opcode == OP_LDSM || instruction->opcode == OP_STSM ||
           instruction->opcode == OP_FSWZADD;
}

static void add_read(Arena *arena, Values *values, int32_t index, Location location, unsigned operand,
                     unsigned part) {
    VEC_PUSH(arena, &values->reads, (Read){0, index, location, operand, part});
}

static void add_result(Arena *arena, Values *values, Value result, bool may_not_happen) {
    if (result.location < LOCATION_PREDICATE && result.operand != IMPLICIT_OPERAND &&
        !values->register_results[result.site])
        values->register_results[result.site] = (ValueId)values->all.count;
    VEC_PUSH(arena, &values->all, result);
    result.kind = VALUE_MERGE;
    if (may_not_happen)
        VEC_PUSH(arena, &values->all, result);
}

static void list_instruction(Arena *arena, Values *values, int32_t index) {
    const Instruction *instruction = &values->kernel->code.items[index];
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    for (const LocationRange *range = accesses.reads; range < accesses.reads + accesses.read_count; range++)
        for (unsigned part = 0; part < range->count; part++)
            add_read(arena, values, index, range->first + part, range->operand, part);
    for (const LocationRange *range = accesses.writes; range < accesses.writes + accesses.write_count;
         range++)
        for (unsigned part = 0; part < range->count; part++)
            add_result(
                arena, values,
                (Value){VALUE_RESULT, range->operand, part, false, false, range->first + part, index, 0},
                is_guarded(instruction));
}

static void list_accesses(Arena *arena, Values *values, bool with_calls) {
    size_t count = values->kernel->code.count;
    values->reads.count = 0;
    values->all.count = entry_value(LOCATION_COUNT);
    for (int32_t index = 0; index < (int32_t)count; index++) {
        values->first_read[index] = (uint32_t)values->reads.count;
        values->first_result[index] = (ValueId)values->all.count;
        values->register_results[index] = 0;
        list_instruction(arena, values, index);
        if (!with_calls || !leaves_section(values->kernel, index))
            continue;
        for (unsigned slot = 0; slot < values->slot_count; slot++) {
            Location location = values->location_of[slot];
            add_read(arena, values, index, location, IMPLICIT_OPERAND, 0);
            add_result(arena, values,
                       (Value){VALUE_RESULT, IMPLICIT_OPERAND, 0, false, false, location, index, 0}, false);
        }
    }
    values->first_read[count] = (uint32_t)values->reads.count;
    values->first_result[count] = (ValueId)values->all.count;
}

static void number_slots(Values *values) {
    bool named[LOCATION_COUNT] = {0};
    VEC_EACH (read, &values->reads)
        named[read->location] = true;
    for (size_t id = values->first_result[0]; id < values->all.count; id++)
        named[values->all.items[id].location] = true;
    for (unsigned location = 0; location < LOCATION_COUNT; location++) {
        values->slot_of[location] = (int16_t)(named[location] ? (int)values->slot_count : -1);
        if (!named[location])
            continue;
        values->all.items[entry_value(values->slot_count)] =
            (Value){.kind = VALUE_ENTRY, .location = location, .site = -1};
        values->location_of[values->slot_count++] = location;
    }
}

static void index_writes(Arena *arena, Values *values) {
    values->first_write = NEW(arena, uint32_t, values->slot_count + 2);
    values->writes = NEW_RAW(arena, ValueId, values->all.count);
    uint32_t *next = values->first_write + 1;
    for (size_t id = values->first_result[0]; id < values->all.count; id++)
        next[values->slot_of[values->all.items[id].location] + 1]++;
    for (unsigned slot = 1; slot <= values->slot_count; slot++)
        next[slot] += next[slot - 1];
    for (ValueId id = values->first_result[0]; id < values->all.count; id++)
        values->writes[next[values->slot_of[values->all.items[id].location]]++] = id;
}

// A join needs a phi for all that is written between its dominator and its predecessors.
static bool add_phis_of_join(Numbering *numbering, const uint64_t *written, int32_t join, size_t *visited,
                             size_t stamp) {
    const Block *blocks = numbering->values->cfg->blocks.items;
    uint64_t *phis = numbering->phis + (size_t)join * numbering->words, grown = 0;
    VEC_EACH (predecessor, &blocks[join].predecessors) {
        int32_t block = blocks[*predecessor].reachable ? *predecessor : -1;
        for (; block >= 0 && block != blocks[join].dominator && visited[block] != stamp;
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

static void place_phis(Numbering *numbering) {
    Values *values = numbering->values;
    const Cfg *cfg = values->cfg;
    size_t block_count = cfg->blocks.count, stamp = 0;
    uint64_t *written = NEW(numbering->arena, uint64_t, block_count * numbering->words);
    size_t *visited = NEW(numbering->arena, size_t, block_count);
    for (size_t id = values->first_result[0]; id < values->all.count; id++) {
        const Value *value = &values->all.items[id];
        unsigned slot = (unsigned)values->slot_of[value->location];
        written[(size_t)cfg->block_of[value->site] * numbering->words + slot / 64] |= UINT64_C(1)
                                                                                      << slot % 64;
    }
    for (bool grown = true; grown;) {
        grown = false;
        VEC_EACH (block, &cfg->order)
            if (cfg->blocks.items[*block].predecessors.count > (*block ? 1U : 0U))
                grown |= add_phis_of_join(numbering, written, *block, visited, ++stamp);
    }
    for (size_t block = 0; block < block_count; block++) {
        values->first_phi[block] = (ValueId)values->all.count;
        for (unsigned word = 0; word < numbering->words; word++)
            for (uint64_t slots = numbering->phis[block * numbering->words + word]; slots; slots &= slots - 1)
                VEC_PUSH(numbering->arena, &values->all,
                         (Value){.kind = VALUE_PHI,
                                 .location = values->location_of[word * 64 + __builtin_ctzll(slots)],
                                 .site = (int32_t)block});
    }
    values->first_phi[block_count] = (ValueId)values->all.count;
}

// Twice the guard's value, plus its negation; 0 when there is none to go by.
static uint32_t guard_key(const Values *values, int32_t index) {
    const Instruction *instruction = &values->kernel->code.items[index];
    if (instruction->guard == PT || crosses_lanes(instruction))
        return 0;
    return values->reads.items[values->first_read[index]].value * 2 + instruction->guard_negated;
}

static ValueId seen_under(const Values *values, ValueId id, uint32_t guard) {
    const Value *value = &values->all.items[id];
    return id - (guard && value->kind == VALUE_MERGE && guard_key(values, value->site) == guard);
}

static void name_instruction(Values *values, int32_t index, ValueId *state) {
    Read *reads = values->reads.items + values->first_read[index],
         *end = values->reads.items + values->first_read[index + 1];
    for (Read *read = reads; read < end; read++)
        read->value = state[values->slot_of[read->location]];
    uint32_t guard = guard_key(values, index);
    for (Read *read = reads + 1; guard && read < end; read++)
        read->value = seen_under(values, read->value, guard);
    for (ValueId id = values->first_result[index]; id < values->first_result[index + 1]; id++) {
        Value *value = &values->all.items[id];
        ValueId *held = &state[values->slot_of[value->location]];
        // `@P R0 = a; @!P R0 = b` leaves nothing of what came before.
        value->previous = value->kind == VALUE_MERGE
                              ? seen_under(values, value[-1].previous, guard ? guard ^ 1 : 0)
                              : *held;
        *held = id;
    }
}

static void name_block(Values *values, int32_t number) {
    const Block *block = &values->cfg->blocks.items[number];
    ValueId *state = exit_state(values, number);
    for (unsigned slot = 0; block->dominator < 0 && slot < values->slot_count; slot++)
        state[slot] = entry_value(slot);
    if (block->dominator >= 0)
        memcpy(state, exit_state(values, block->dominator), values->slot_count * sizeof *state);
    for (ValueId phi = values->first_phi[number]; phi < values->first_phi[number + 1]; phi++)
        state[values->slot_of[values->all.items[phi].location]] = phi;
    for (int32_t index = block->first; index < block->end; index++)
        name_instruction(values, index, state);
}

// Most phis are of registers that are dead there, and the analyses need not look at those.
static void mark_read_phis(Arena *arena, Values *values) {
    VEC(ValueId) pending = {0};
    VEC_EACH (read, &values->reads) {
        for (ValueId id = read->value;; id = pending.items[--pending.count]) {
            Value *value = &values->all.items[id];
            if (value->kind == VALUE_MERGE && !value->is_read)
                VEC_PUSH(arena, &pending, value->previous);
            for (size_t i = 0; value->kind == VALUE_PHI && !value->is_read && i < phi_input_count(values, id);
                 i++)
                VEC_PUSH(arena, &pending, phi_input(values, id, i));
            value->is_read = true;
            if (!pending.count)
                break;
        }
    }
}

void values_build(Arena *arena, const Kernel *kernel, const Cfg *cfg, Values *values) {
    size_t count = kernel->code.count;
    *values = (Values){.kernel = kernel, .cfg = cfg};
    values->all.capacity = entry_value(LOCATION_COUNT) + 3 * count;
    values->all.items = NEW_RAW(arena, Value, values->all.capacity);
    memset(values->all.items, 0, entry_value(LOCATION_COUNT) * sizeof(Value));
    values->reads.capacity = 3 * count;
    values->reads.items = NEW_RAW(arena, Read, values->reads.capacity);
    values->first_read = NEW_RAW(arena, uint32_t, count + 1);
    values->first_result = NEW_RAW(arena, ValueId, count + 1);
    values->register_results = NEW_RAW(arena, ValueId, count);
    values->first_phi = NEW_RAW(arena, ValueId, cfg->blocks.count + 1);
    list_accesses(arena, values, false);
    number_slots(values);
    bool has_calls = false;
    VEC_EACH (block, &cfg->blocks)
        has_calls |= leaves_section(kernel, block->end - 1);
    if (has_calls)
        list_accesses(arena, values, true);
    index_writes(arena, values);

    Numbering numbering = {arena, values, (values->slot_count + 63) / 64, NULL};
    numbering.phis = NEW(arena, uint64_t, cfg->blocks.count * numbering.words);
    place_phis(&numbering);
    values->exits = NEW_RAW(arena, ValueId, cfg->blocks.count * values->slot_count);
    VEC_EACH (block, &cfg->order)
        name_block(values, *block);
    for (int32_t block = 0; block < (int32_t)cfg->blocks.count; block++)
        if (!cfg->blocks.items[block].reachable)
            name_block(values, block);
    mark_read_phis(arena, values);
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

ValueId value_before(const Values *values, int32_t index, Location location) {
    int slot = values->slot_of[location];
    if (slot < 0)
        return 0;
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
    if (id < values->first_result[values->cfg->blocks.items[block].first])
        id = value_on_entry(values, block, location);
    while (values->all.items[id].gone)
        id = values->all.items[id - (values->all.items[id].kind == VALUE_MERGE)].previous;
    return seen_under(values, id, guard_key(values, index));
}

ValueId operand_value(const Values *values, int32_t index, unsigned operand, unsigned part) {
    for (uint32_t at = values->first_read[index]; at < values->first_read[index + 1]; at++) {
        const Read *read = &values->reads.items[at];
        if (read->operand == operand && read->part == part)
            return read->value;
    }
    return 0;
}

size_t phi_input_count(const Values *values, ValueId phi) {
    int32_t block = values->all.items[phi].site;
    return values->cfg->blocks.items[block].predecessors.count + !block;
}

ValueId phi_input(const Values *values, ValueId phi, size_t input) {
    const Value *value = &values->all.items[phi];
    const Indices *predecessors = &values->cfg->blocks.items[value->site].predecessors;
    int slot = values->slot_of[value->location];
    if (input == predecessors->count)
        return entry_value((unsigned)slot);
    int32_t block = predecessors->items[input];
    return values->cfg->blocks.items[block].reachable ? exit_state(values, block)[slot] : 0;
}
