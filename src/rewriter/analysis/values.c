#include "rewriter/analysis/values.h"

#include <assert.h>

#include "base/bits.h"
#include "flow/transfer.h"

enum { MAX_STEPS_BACK = 4 };

typedef struct {
    Arena *arena;
    Values *values;
    const Memo **memos; // by instruction
    Indices guarded;
    ValueId latest[LOCATION_COUNT + 1]; // while listing: the last value written, in code order
    unsigned words;                     // in a set of slots
    uint64_t *phis, *changed;           // by block: the slots that have a phi, and a phi or a write
} Numbering;

bool crosses_lanes(const Instruction *instruction) {
    Unit unit = instruction->form->unit;
    return unit == UNIT_WARP || unit == UNIT_TENSOR || unit == UNIT_TEXTURE || unit == UNIT_UNIFORM ||
           unit == UNIT_SYSTEM || instruction->opcode == OP_LDSM || instruction->opcode == OP_STSM;
}

// Until the slots are known, results are numbered from 1 as if there were no entry values.
static inline void count_accesses(Numbering *numbering, unsigned accesses_of_call) {
    const Values *values = numbering->values;
    const Kernel *kernel = values->kernel;
    int32_t count = (int32_t)kernel->code.count, *guarded = numbering->guarded.items;
    uint32_t reads = 0, results = 1;
    for (int32_t index = 0; index < count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        const Memo *memo = numbering->memos[index] = memo_of(kernel, index);
        bool has_guard = (instruction->guard != PT) | instruction->guard_negated;
        unsigned implicit = accesses_of_call && leaves_section(kernel, index) ? accesses_of_call : 0;
        values->first_read[index] = reads;
        values->first_result[index] = results;
        reads += memo->read_count + implicit;
        results += ((unsigned)memo->write_count << has_guard) + implicit;
        *guarded = index;
        guarded += has_guard;
    }
    values->first_read[count] = reads;
    values->first_result[count] = results;
    numbering->guarded.count = (size_t)(guarded - numbering->guarded.items);
}

// A read names the latest value in code order, which name_block corrects where that is another block's.
static inline void list_read(const Numbering *numbering, int32_t index, const Access *access, Read *read) {
    read->value = numbering->latest[access->location];
    read->instruction = index;
    memcpy(&read->location, access, sizeof *access);
}

static inline void list_result(ValueKind kind, int32_t index, const Access *access, Value *value) {
    *value = (Value){kind, .site = index};
    memcpy(&value->location, access, sizeof *access);
}

static_assert(offsetof(Read, part) - offsetof(Read, location) == offsetof(Access, part) &&
                  offsetof(Value, part) - offsetof(Value, location) == offsetof(Access, part),
              "reads and values hold the members of an Access");

// A call to another section reads and writes every register that the code names.
static void list_instruction(Numbering *numbering, int32_t index) {
    Values *values = numbering->values;
    const Memo *memo = numbering->memos[index];
    const Access *access = memo->accesses;
    Read *read = reads_of(values, index);
    ValueId id = values->first_result[index], register_result = 0;
    bool may_not_happen = is_guarded(&values->kernel->code.items[index]);
    for (; access < memo->accesses + memo->read_count; access++)
        list_read(numbering, index, access, read++);
    for (const Access *end = access + memo->write_count; access < end; access++) {
        if (!register_result && access->location < LOCATION_PREDICATE)
            register_result = id;
        list_result(VALUE_RESULT, index, access, &values->all.items[id]);
        list_result(VALUE_MERGE, index, access, &values->all.items[id + 1]);
        id += 1 + may_not_happen;
        numbering->latest[access->location] = id - 1;
    }
    values->register_results[index] = register_result;
    for (const Location *location = values->location_of; id < values->first_result[index + 1]; location++) {
        Access implicit = {*location, IMPLICIT_OPERAND, 0};
        list_read(numbering, index, &implicit, read++);
        list_result(VALUE_RESULT, index, &implicit, &values->all.items[id]);
        numbering->latest[*location] = id++;
    }
}

static inline void list_accesses(Numbering *numbering, unsigned accesses_of_call) {
    Values *values = numbering->values;
    int32_t count = (int32_t)values->kernel->code.count;
    count_accesses(numbering, accesses_of_call);
    values->reads.count = values->reads.capacity = values->first_read[count];
    Read *all_reads = values->reads.items =
        NEW_RAW(numbering->arena, Read, values->reads.count + USUAL_READS);
    // There is room before the results for the entry values, and after them for the usual number of phis.
    values->all.count = values->first_result[count];
    values->all.capacity = 3 * values->all.count;
    Value *all = values->all.items =
        NEW_RAW(numbering->arena, Value, LOCATION_COUNT + values->all.capacity) + LOCATION_COUNT;
    memset(numbering->latest, 0, sizeof numbering->latest);
    const uint32_t *first_read = values->first_read, *first_result = values->first_result;
    ValueId *register_results = values->register_results;
    for (int32_t index = 0; index < count; index++) {
        const Memo *memo = numbering->memos[index];
        if ((memo->read_count > USUAL_READS) | (memo->write_count > 1) || accesses_of_call) {
            list_instruction(numbering, index);
            continue;
        }
        // The next instruction overwrites the excess.
        Read *reads = all_reads + first_read[index];
        for (unsigned i = 0; i < USUAL_READS; i++)
            list_read(numbering, index, memo->accesses + i, reads + i);
        Access write = memo->accesses[memo->read_count];
        ValueId id = first_result[index];
        list_result(VALUE_RESULT, index, &write, all + id);
        list_result(VALUE_MERGE, index, &write, all + id + 1);
        unsigned location = LOCATION_COUNT + (write.location - LOCATION_COUNT) * memo->write_count;
        numbering->latest[location] = first_result[index + 1] - 1;
        register_results[index] = id & -(ValueId)(location < LOCATION_PREDICATE);
    }
    memset(reads_of(values, count), 0, USUAL_READS * sizeof(Read));
}

static void number_slots(Numbering *numbering) {
    Values *values = numbering->values;
    ValueId *is_named = numbering->latest;
    for (const Read *read = values->reads.items, *end = read + values->reads.count; read < end; read++)
        is_named[read->location] = true;
    memset(values->slot_of, 0xff, sizeof values->slot_of);
    unsigned count = 0;
    for (unsigned location = 0; location < LOCATION_COUNT; location++) {
        if (!is_named[location])
            continue;
        values->slot_of[location] = (int16_t)count;
        values->location_of[count++] = location;
    }
    values->slot_count = count;
}

// This renumbers the results, except in the reads, which name_block sees to.
static void add_entry_values(Values *values) {
    unsigned slots = values->slot_count;
    size_t count = values->kernel->code.count;
    values->all.items -= slots;
    values->all.count += slots;
    values->all.capacity += slots;
    values->all.items[0] = (Value){0};
    for (unsigned slot = 0; slot < slots; slot++)
        values->all.items[entry_value(slot)] =
            (Value){.kind = VALUE_ENTRY, .location = values->location_of[slot], .site = -1};
    for (size_t index = 0; index <= count; index++)
        values->first_result[index] += slots;
    for (size_t index = 0; index < count; index++)
        values->register_results[index] += values->register_results[index] ? slots : 0;
}

// By slot, and by block.
static void index_writes(Numbering *numbering) {
    Values *values = numbering->values;
    const Value *all = values->all.items;
    const int32_t *block_of = values->cfg->block_of;
    ValueId first = values->first_result[0], end = (ValueId)values->all.count;
    values->first_write = NEW(numbering->arena, uint32_t, values->slot_count + 2);
    ValueId *writes = values->writes = NEW_RAW(numbering->arena, ValueId, end);
    uint32_t *next = values->first_write + 1;
    size_t words = numbering->words;
    for (ValueId id = first; id < end; id++) {
        unsigned slot = (unsigned)values->slot_of[all[id].location];
        next[slot + 1]++;
        bits_add(numbering->changed + (size_t)block_of[all[id].site] * words, slot);
    }
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        next[slot + 1] += next[slot];
    for (ValueId id = first; id < end; id++)
        writes[next[values->slot_of[all[id].location]]++] = id;
}

// Also gives the joins, in reverse post-order.
static Indices find_cycle_heads(Arena *arena, Values *values) {
    const Cfg *cfg = values->cfg;
    Indices joins = {.items = NEW_RAW(arena, int32_t, cfg->blocks.count)};
    bool *visited = NEW(arena, bool, cfg->blocks.count);
    values->heads_cycle = NEW(arena, bool, cfg->blocks.count);
    VEC_EACH (block, &cfg->order) {
        const Indices *predecessors = &cfg->blocks.items[*block].predecessors;
        if (predecessors->count + !*block > 1) {
            joins.items[joins.count++] = *block;
            VEC_EACH (predecessor, predecessors)
                values->heads_cycle[*block] |= !visited[*predecessor];
        }
        visited[*block] = true;
    }
    return joins;
}

// A join needs a phi for all that is written between its dominator and its predecessors.
static bool add_phis_of_join(Numbering *numbering, int32_t join, size_t *visited, size_t stamp) {
    const Block *blocks = numbering->values->cfg->blocks.items;
    size_t words = numbering->words;
    uint64_t *changed = numbering->changed, *phis = numbering->phis + (size_t)join * words, grown = 0;
    VEC_EACH (predecessor, &blocks[join].predecessors) {
        for (int32_t block = *predecessor;
             block >= 0 && block != blocks[join].dominator && visited[block] != stamp;
             block = blocks[block].dominator) {
            visited[block] = stamp;
            for (size_t word = 0; word < words; word++) {
                uint64_t more = changed[(size_t)block * words + word];
                grown |= more & ~phis[word];
                phis[word] |= more;
                changed[(size_t)join * words + word] |= more;
            }
        }
    }
    return grown;
}

static void place_phis(Numbering *numbering) {
    Values *values = numbering->values;
    const Cfg *cfg = values->cfg;
    Indices joins = find_cycle_heads(numbering->arena, values);
    size_t stamp = 0, *visited = NEW(numbering->arena, size_t, cfg->blocks.count);
    // After the first round, only the head of a cycle can be the first to grow.
    for (bool grown = true, is_first_round = true; grown; is_first_round = false) {
        grown = is_first_round;
        VEC_EACH (join, &joins)
            if (grown || values->heads_cycle[*join])
                grown |= add_phis_of_join(numbering, *join, visited, ++stamp);
    }
    ValueId *first = values->first_phi = NEW(numbering->arena, ValueId, cfg->blocks.count + 1);
    VEC_EACH (join, &joins)
        for (size_t word = 0; word < numbering->words; word++)
            first[*join + 1] +=
                (ValueId)__builtin_popcountll(numbering->phis[(size_t)*join * numbering->words + word]);
    first[0] = (ValueId)values->all.count;
    for (size_t block = 0; block < cfg->blocks.count; block++)
        first[block + 1] += first[block];
    VEC_RESERVE(numbering->arena, &values->all, first[cfg->blocks.count] - first[0]);
    values->all.count = first[cfg->blocks.count];
}

static void name_block(const Numbering *numbering, int32_t number) {
    const Values *values = numbering->values;
    const Block *block = &values->cfg->blocks.items[number];
    ValueId *state = exit_state(values, number), first = values->first_result[block->first];
    Value *all = values->all.items;
    unsigned slots = values->slot_count;
    memcpy(state, exit_state(values, block->dominator), slots * sizeof *state);
    ValueId phi = values->first_phi[number];
    if (phi < values->first_phi[number + 1])
        EACH_BIT (slot, numbering->phis + (size_t)number * numbering->words, numbering->words) {
            all[phi] = (Value){.kind = VALUE_PHI, .location = values->location_of[slot], .site = number};
            state[slot] = phi++;
        }
    for (Read *read = reads_of(values, block->first), *end = reads_of(values, block->end); read < end;
         read++) {
        ValueId on_entry = state[values->slot_of[read->location]], latest = read->value + slots;
        read->value = latest < first ? on_entry : latest;
    }
    for (ValueId id = first, end = values->first_result[block->end]; id < end; id++) {
        ValueId *held = &state[values->slot_of[all[id].location]];
        all[id].previous = *held;
        *held = id;
    }
}

// Twice the guard's value, plus its negation; 0 when there is none to go by.
static uint32_t guard_key(const Values *values, int32_t index) {
    const Instruction *instruction = &values->kernel->code.items[index];
    if (instruction->guard == PT || crosses_lanes(instruction))
        return 0;
    return reads_of(values, index)->value * 2 + instruction->guard_negated;
}

static void look_under_guards(const Numbering *numbering) {
    const Values *values = numbering->values;
    const uint32_t *first_read = values->first_read, *first_result = values->first_result;
    Value *all = values->all.items;
    // By value: the key of a merge's guard, else 0, which no reader asks for.
    uint32_t *keys = NEW(numbering->arena, uint32_t, values->all.count);
    // Most guarded instructions are branches, which have nothing to look at.
    int32_t *listed = numbering->guarded.items, *end = listed;
    VEC_EACH (index, &numbering->guarded) {
        *end = *index;
        end += (first_result[*index + 1] > first_result[*index]) |
               (first_read[*index + 1] > first_read[*index] + 1);
    }
    uint32_t *guards = NEW_RAW(numbering->arena, uint32_t, (size_t)(end - listed));
    for (const int32_t *index = listed; index < end; index++) {
        uint32_t guard = guard_key(values, *index);
        guards[index - listed] = guard ? guard : UINT32_MAX;
        for (ValueId id = first_result[*index] + 1; id < first_result[*index + 1]; id += 2)
            keys[id] = all[id].kind == VALUE_MERGE ? guard : 0;
    }
    for (const int32_t *index = listed; index < end; index++) {
        uint32_t guard = guards[index - listed], count = first_read[*index + 1] - first_read[*index];
        Read *reads = reads_of(values, *index);
        for (unsigned i = 1; i < USUAL_READS; i++)
            reads[i].value -= (i < count) & (keys[reads[i].value] == guard);
        for (unsigned i = USUAL_READS; i < count; i++)
            reads[i].value -= keys[reads[i].value] == guard;
        // `@P R0 = a; @!P R0 = b` leaves nothing of what came before.
        for (ValueId id = first_result[*index] + 1; id < first_result[*index + 1]; id += 2)
            if (all[id].kind == VALUE_MERGE)
                all[id].previous = all[id - 1].previous - (keys[all[id - 1].previous] == (guard ^ 1));
    }
}

// Lists a phi or a merge when it is first found to be read. There are too many for a branch to be predicted.
static inline ValueId *mark_read(uint8_t *unread, ValueId id, ValueId *pending) {
    *pending = id;
    pending += unread[id];
    unread[id] = false;
    return pending;
}

// Most phis are of registers that are dead there, and the analyses need not look at those.
static void find_read_phis(Arena *arena, Values *values) {
    Value *all = values->all.items;
    size_t blocks = values->cfg->blocks.count;
    ValueId first_phi = values->first_phi[0], end = (ValueId)values->all.count;
    uint8_t *unread = NEW_RAW(arena, uint8_t, end);
    for (ValueId id = 0; id < first_phi; id++)
        unread[id] = all[id].kind == VALUE_MERGE;
    memset(unread + first_phi, true, end - first_phi);
    ValueId *found = NEW_RAW(arena, ValueId, end + 1), *top = found;
    for (const Read *read = values->reads.items, *last = read + values->reads.count; read < last; read++)
        top = mark_read(unread, read->value, top);
    for (const ValueId *id = found; id < top; id++) {
        all[*id].is_read = true;
        if (*id < first_phi) {
            top = mark_read(unread, all[*id].previous, top);
            continue;
        }
        PhiInputs inputs = phi_inputs_of(values, all[*id].site);
        int slot = values->slot_of[all[*id].location];
        top = mark_read(unread, inputs.first[slot], top);
        top = mark_read(unread, inputs.second[slot], top);
        for (size_t i = 2; i < inputs.count; i++)
            top = mark_read(unread, phi_input(values, *id, i), top);
    }
    uint32_t *before = NEW_RAW(arena, uint32_t, end - first_phi + 1), count = 0;
    for (ValueId phi = first_phi; phi < end; phi++) {
        before[phi - first_phi] = count;
        found[count] = phi;
        count += !unread[phi];
    }
    before[end - first_phi] = count;
    values->read_phis = found;
    values->first_read_phi = NEW_RAW(arena, uint32_t, blocks + 1);
    for (size_t block = 0; block <= blocks; block++)
        values->first_read_phi[block] = before[values->first_phi[block] - first_phi];
}

static bool has_calls(const Kernel *kernel, const Cfg *cfg) {
    VEC_EACH (block, &cfg->blocks)
        if (may_transfer(&kernel->code.items[block->end - 1]) && leaves_section(kernel, block->end - 1))
            return true;
    return false;
}

void values_build(Arena *arena, const Kernel *kernel, const Cfg *cfg, Values *values) {
    size_t count = kernel->code.count;
    *values = (Values){.kernel = kernel, .cfg = cfg};
    values->first_read = NEW_RAW(arena, uint32_t, count + 1);
    values->first_result = NEW_RAW(arena, ValueId, count + 1);
    values->register_results = NEW_RAW(arena, ValueId, count);
    Numbering numbering = {arena, values, NEW_RAW(arena, const Memo *, count),
                           .guarded.items = NEW_RAW(arena, int32_t, count)};
    list_accesses(&numbering, 0);
    number_slots(&numbering);
    if (has_calls(kernel, cfg))
        list_accesses(&numbering, values->slot_count);
    add_entry_values(values);

    numbering.words = words_for_bits(values->slot_count);
    numbering.phis = NEW(arena, uint64_t, cfg->blocks.count * numbering.words);
    numbering.changed = NEW(arena, uint64_t, cfg->blocks.count * numbering.words);
    index_writes(&numbering);
    place_phis(&numbering);
    values->exits = NEW_RAW(arena, ValueId, (cfg->blocks.count + 1) * values->slot_count);
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        values->exits[slot] = entry_value(slot);
    values->exits += values->slot_count;
    VEC_EACH (block, &cfg->order)
        name_block(&numbering, *block);
    for (int32_t block = 0; cfg->order.count < cfg->blocks.count && block < (int32_t)cfg->blocks.count;
         block++)
        if (!cfg->blocks.items[block].reachable)
            name_block(&numbering, block);
    look_under_guards(&numbering);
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
    return slot < 0 ? 0 : exit_state(values, dominator)[slot];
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
    const Value *value = &values->all.items[id];
    uint32_t guard = value->kind == VALUE_MERGE ? guard_key(values, index) : 0;
    return id - (guard && guard_key(values, value->site) == guard);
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
