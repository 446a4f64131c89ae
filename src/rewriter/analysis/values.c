#include "rewriter/analysis/values.h"

#include "base/bits.h"
#include "rewriter/analysis/listing.h"

enum { MAX_STEPS_BACK = 4 };

typedef struct {
    Arena *arena;
    Values *values;
    Listing listing;
    unsigned words;           // in a set of slots
    uint64_t *phis, *changed; // by block: the slots that have a phi, and a phi or a write
} Numbering;

bool crosses_lanes(const Instruction *instruction) {
    Unit unit = instruction->form->unit;
    return unit == UNIT_WARP || unit == UNIT_TENSOR || unit == UNIT_TEXTURE || unit == UNIT_UNIFORM ||
           unit == UNIT_SYSTEM || instruction->opcode == OP_LDSM || instruction->opcode == OP_STSM;
}

// By slot, and by block.
static void index_writes(Numbering *numbering) {
    Values *values = numbering->values;
    ValueId end = (ValueId)values->all.count,
            *writes = values->writes = NEW_RAW(numbering->arena, ValueId, end);
    uint32_t *first = values->first_write = NEW_RAW(numbering->arena, uint32_t, values->slot_count + 1);
    first[0] = 0;
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        first[slot + 1] = first[slot] + numbering->listing.writes[values->location_of[slot]].values;
    const int32_t *block_of = values->cfg->block_of;
    size_t words = numbering->words;
    const Value *value = values->all.items + values->first_result[0];
    for (ValueId id = values->first_result[0]; id < end; id++, value++) {
        unsigned slot = (unsigned)values->slot_of[value->location];
        writes[first[slot] + value->previous] = id;
        bits_add(numbering->changed + (size_t)block_of[value->site] * words, slot);
    }
}

// The joins, those with deeper dominators first, and those of one dominator in reverse post-order. Unless a
// cycle has two ways in, each then follows the joins that its phis depend on. Also finds the heads of cycles.
static Indices order_joins(Arena *arena, Values *values) {
    const Cfg *cfg = values->cfg;
    size_t count = cfg->blocks.count;
    Indices joins = {.items = NEW_RAW(arena, int32_t, count)};
    int32_t *first_below = NEW(arena, int32_t, count), *next = NEW_RAW(arena, int32_t, count);
    bool *is_later = NEW(arena, bool, count), *heads_cycle = values->heads_cycle = NEW(arena, bool, count);
    for (size_t position = cfg->order.count; position-- > 0;) {
        int32_t number = cfg->order.items[position];
        const Block *block = &cfg->blocks.items[number];
        is_later[number] = true;
        for (int32_t join = first_below[number]; join; join = next[join])
            joins.items[joins.count++] = join;
        if (block->predecessors.count + !number < 2)
            continue;
        bool is_head = false;
        for (size_t i = 0; i < block->predecessors.count; i++)
            is_head |= is_later[block->predecessors.items[i]];
        heads_cycle[number] = is_head;
        if (number) {
            next[number] = first_below[block->dominator];
            first_below[block->dominator] = number;
        } else {
            joins.items[joins.count++] = number;
        }
    }
    return joins;
}

// A join needs a phi for all that is written between its dominator and its predecessors. `visited` is by
// block, and holds the stamp of the last call that looked at it. Returns whether one that did has now missed
// something.
static inline __attribute__((always_inline)) bool
add_phis_of_join(Numbering *numbering, int32_t join, size_t words, size_t *visited, size_t stamp) {
    const Block *blocks = numbering->values->cfg->blocks.items;
    bool was_seen = visited[join];
    uint64_t *changed = numbering->changed, *phis = numbering->phis + (size_t)join * words, grown = 0;
    int32_t dominator = blocks[join].dominator;
    const Indices *predecessors = &blocks[join].predecessors;
    for (size_t i = 0, count = predecessors->count; i < count; i++) {
        for (int32_t block = predecessors->items[i]; block != dominator && visited[block] != stamp;
             block = blocks[block].dominator) {
            visited[block] = stamp;
            for (size_t word = 0; word < words; word++)
                phis[word] |= changed[(size_t)block * words + word];
        }
    }
    for (size_t word = 0; word < words; word++) {
        grown |= phis[word] & ~changed[(size_t)join * words + word];
        changed[(size_t)join * words + word] |= phis[word];
    }
    return grown && was_seen;
}

static void place_phis(Numbering *numbering) {
    Values *values = numbering->values;
    const Cfg *cfg = values->cfg;
    Indices joins = order_joins(numbering->arena, values);
    size_t stamp = 0, *visited = NEW(numbering->arena, size_t, cfg->blocks.count);
    for (bool is_stale = true; is_stale;) {
        is_stale = false;
        VEC_EACH (join, &joins)
            is_stale |= numbering->words == 1
                            ? add_phis_of_join(numbering, *join, 1, visited, ++stamp)
                            : add_phis_of_join(numbering, *join, numbering->words, visited, ++stamp);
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

static inline void name_block(const Numbering *numbering, int32_t number) {
    const Values *values = numbering->values;
    const Block *block = &values->cfg->blocks.items[number];
    ValueId *state = exit_state(values, number), first = values->first_result[block->first],
            phi = values->first_phi[number], gap = gap_of(values);
    Value *all = values->all.items;
    memcpy(state, exit_state(values, block->dominator), values->slot_count * sizeof *state);
    if (phi < values->first_phi[number + 1]) {
        const uint64_t *phis = numbering->phis + (size_t)number * numbering->words;
        Value *value = all + phi;
        EACH_BIT (slot, phis, numbering->words) {
            make_value(VALUE_PHI, number, (Access){.location = values->location_of[slot]}, 0, value++);
            state[slot] = phi++;
        }
    }
    for (Read *read = reads_of(values, block->first), *end = reads_of(values, block->end); read < end;
         read++) {
        ValueId on_entry = state[values->slot_of[read->location]], latest = read->value - gap;
        // By a mask, as compilers make a branch of this choice, and it cannot be predicted.
        read->value = latest ^ ((latest ^ on_entry) & -(ValueId)(read->value < first + gap));
    }
    for (size_t id = first, end = values->first_result[block->end]; id < end; id++) {
        ValueId *held = &state[values->slot_of[all[id].location]];
        all[id].previous = *held;
        *held = (ValueId)id;
    }
}

// Twice the guard's value, plus its negation; 0 when there is none to go by.
static uint32_t guard_key(const Values *values, int32_t index) {
    const Instruction *instruction = &values->kernel->code.items[index];
    if (instruction->guard == PT || crosses_lanes(instruction))
        return 0;
    return reads_of(values, index)->value * 2 + instruction->guard_negated;
}

static void look_under_guards(Numbering *numbering) {
    const Values *values = numbering->values;
    const uint32_t *first_read = values->first_read, *first_result = values->first_result;
    Value *all = values->all.items;
    // By value: the key of a merge's guard, else 0, which no reader asks for.
    uint32_t *keys = NEW(numbering->arena, uint32_t, values->all.count);
    // Most guarded instructions are branches, which have nothing to look at.
    int32_t *listed = numbering->listing.guarded.items, *end = listed;
    VEC_EACH (index, &numbering->listing.guarded) {
        *end = *index;
        end += (first_result[*index + 1] > first_result[*index]) |
               (first_read[*index + 1] > first_read[*index] + 1);
    }
    numbering->listing.guarded.count = (size_t)(end - listed);
    uint32_t *guards = NEW_RAW(numbering->arena, uint32_t, numbering->listing.guarded.count);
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
static inline ValueId *mark_read(const Value *all, bool *is_read, ValueId id, ValueId *pending) {
    *pending = id;
    pending += !is_read[id] & (all[id].kind >= VALUE_MERGE);
    is_read[id] = true;
    return pending;
}

// Lists the marked ones of the values from `first` up to `end`.
static inline ValueId *list_marked(const bool *marked, size_t first, size_t end, ValueId *list) {
#pragma GCC unroll 4
    for (size_t id = first; id < end; id++) {
        *list = (ValueId)id;
        list += marked[id];
    }
    return list;
}

// Most phis are of registers that are dead there, and the analyses need not look at those.
static void find_read_phis(const Numbering *numbering) {
    Values *values = numbering->values;
    Value *all = values->all.items;
    ValueId first_phi = values->first_phi[0], end = (ValueId)values->all.count;
    bool *is_read = NEW(numbering->arena, bool, end);
    for (const Read *read = values->reads.items, *last = read + values->reads.count; read < last; read++)
        is_read[read->value] = true;
    ValueId *found = NEW_RAW(numbering->arena, ValueId, end + 1),
            *top = list_marked(is_read, first_phi, end, found);
    VEC_EACH (index, &numbering->listing.guarded)
        for (ValueId id = values->first_result[*index] + 1; id < values->first_result[*index + 1]; id += 2) {
            *top = id;
            top += is_read[id] & (all[id].kind == VALUE_MERGE);
        }
    for (const ValueId *id = found; id < top; id++) {
        Value *value = &all[*id];
        value->is_read = true;
        if (value->kind == VALUE_MERGE) {
            top = mark_read(all, is_read, value->previous, top);
            continue;
        }
        PhiInputs inputs = phi_inputs_of(values, value->site);
        int slot = values->slot_of[value->location];
        top = mark_read(all, is_read, inputs.first[slot], top);
        top = mark_read(all, is_read, inputs.second[slot], top);
        for (size_t i = 2; i < inputs.count; i++)
            top = mark_read(all, is_read, phi_input(values, *id, i), top);
    }
    values->read_phis = found;
    top = list_marked(is_read, first_phi, end, found);
    size_t blocks = values->cfg->blocks.count;
    uint32_t *first = values->first_read_phi = NEW(numbering->arena, uint32_t, blocks + 1), most = 0;
    for (uint32_t at = 0, count = (uint32_t)(top - found); at < count; at++)
        first[all[found[at]].site + 1] = at + 1;
    for (size_t block = 1; block <= blocks; block++)
        first[block] = most = MAX(most, first[block]);
}

void values_build(Arena *arena, const Kernel *kernel, const Cfg *cfg, bool has_calls, Values *values) {
    *values = (Values){.kernel = kernel, .cfg = cfg, .has_calls = has_calls};
    Numbering numbering = {.arena = arena, .values = values};
    list_code(arena, values, &numbering.listing);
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
    find_read_phis(&numbering);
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

static ValueId value_replaced(const Values *values, ValueId id) {
    return values->all.items[id - (values->all.items[id].kind == VALUE_MERGE)].previous;
}

void delete_value(Arena *arena, Values *values, ValueId id) {
    if (!values->shortcuts)
        values->shortcuts = NEW(arena, ValueId, values->all.count);
    values->all.items[id].gone = true;
    values->shortcuts[id] = value_replaced(values, id);
}

// One step back from a value that is gone, or more where deleted ones follow. As in union-find, each use
// shortens the path, so that a long run of deleted writes is not walked again for every question.
static ValueId step_back(const Values *values, ValueId id) {
    ValueId *shortcuts = values->shortcuts;
    if (!shortcuts || !shortcuts[id])
        return value_replaced(values, id);
    if (shortcuts[shortcuts[id]])
        shortcuts[id] = shortcuts[shortcuts[id]];
    return shortcuts[id];
}

// What instruction `index` finds in the place of `id`.
static ValueId still_there(const Values *values, ValueId id, int32_t index) {
    while (values->all.items[id].gone)
        id = step_back(values, id);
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
        id = value_replaced(values, id);
    }
    return still_there(values, id, index);
}

ValueId value_overwritten(const Values *values, ValueId result) {
    return still_there(values, values->all.items[result].previous, values->all.items[result].site);
}
