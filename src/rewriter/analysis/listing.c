#include "rewriter/analysis/listing.h"

static inline void list_read(const Listing *listing, int32_t index, const Access *access, Read *read) {
    memcpy(&read->location, access, sizeof *access);
    read->value = listing->writes[access->location].latest;
    read->instruction = index;
}

// Makes a result and its merge, and keeps `count` of the two.
static inline void list_result(Writes *writes, int32_t index, const Access *written, unsigned count,
                               ValueId id, Value *all) {
    Access access;
    memcpy(&access, written, sizeof access);
    uint32_t before = writes->values;
    make_value(VALUE_RESULT, index, access, before, all + id);
    make_value(VALUE_MERGE, index, access, before + 1, all + id + 1);
    *writes = (Writes){id + count - 1, before + count};
}

// Room for these, and for the usual instruction at each place from `index` on.
static inline void make_room(Listing *listing, int32_t index, size_t reads, size_t results) {
    Values *values = listing->values;
    size_t rest = values->kernel->code.count - (size_t)index + 1;
    VEC_RESERVE(listing->arena, &values->reads, reads + PADDED_ACCESSES + USUAL_READS * rest);
    VEC_RESERVE(listing->arena, &values->all, 2 * (results + rest));
}

static inline void list_instruction(Listing *listing, int32_t index, const Access *accesses,
                                    unsigned read_count, unsigned write_count, bool may_not_happen) {
    Values *values = listing->values;
    make_room(listing, index, read_count, write_count);
    Read *reads = values->reads.items + values->reads.count;
    for (unsigned i = 0; i < PADDED_ACCESSES; i++)
        list_read(listing, index, accesses + i, reads + i);
    for (unsigned i = PADDED_ACCESSES; i < read_count; i++)
        list_read(listing, index, accesses + i, reads + i);
    values->reads.count += read_count;
    Value *all = values->all.items;
    ValueId id = (ValueId)values->all.count, *register_result = &values->register_results[index];
    for (const Access *access = accesses + read_count, *end = access + write_count; access < end; access++) {
        if (!*register_result && access->location < LOCATION_PREDICATE && access->operand != IMPLICIT_OPERAND)
            *register_result = id;
        list_result(&listing->writes[access->location], index, access, 1 + may_not_happen, id, all);
        id += 1 + may_not_happen;
    }
    values->all.count = id;
}

// Lists instructions from `index` on while they have few reads and one write at most. Returns where it
// stopped.
static int32_t list_usual_instructions(Listing *listing, int32_t index, int32_t end) {
    Values *values = listing->values;
    const Instruction *instruction = values->kernel->code.items + index;
    uint32_t read = (uint32_t)values->reads.count;
    ValueId id = (ValueId)values->all.count;
    int32_t *guarded = listing->guarded.items + listing->guarded.count;
    uint32_t *first_read = values->first_read;
    ValueId *first_result = values->first_result, *register_results = values->register_results;
    Read *reads = values->reads.items;
    Value *all = values->all.items;
    for (; index < end; index++, instruction++) {
        const Memo *memo = instruction->memo;
        if (!memo || memo->read_count > USUAL_READS || memo->write_count > 1)
            break;
        bool has_guard = is_guarded(instruction);
        unsigned read_count = memo->read_count, count = (unsigned)memo->write_count << has_guard;
        const Access *write = memo->accesses + read_count;
        // The padding after the last access names location 0.
        unsigned location = write->location + (LOCATION_COUNT & (memo->write_count - 1U));
        first_read[index] = read;
        first_result[index] = id;
        register_results[index] = id & -(ValueId)(location < LOCATION_PREDICATE);
        // The next instruction overwrites the excess.
        for (unsigned i = 0; i < USUAL_READS; i++)
            list_read(listing, index, memo->accesses + i, reads + read + i);
        read += read_count;
        *guarded = index;
        guarded += has_guard;
        list_result(&listing->writes[location], index, write, count, id, all);
        id += count;
    }
    values->reads.count = read;
    values->all.count = id;
    listing->guarded.count = (size_t)(guarded - listing->guarded.items);
    return index;
}

// A call to another section reads and writes every register that the code names.
static void list_call(Listing *listing, int32_t index) {
    const Values *values = listing->values;
    Access everything[2 * LOCATION_COUNT] = {0};
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        everything[slot] = everything[values->slot_count + slot] =
            (Access){values->location_of[slot], IMPLICIT_OPERAND, 0};
    list_instruction(listing, index, everything, values->slot_count, values->slot_count, false);
}

// The results start past all possible entry values, and close_gap moves them.
static void list_accesses(Listing *listing) {
    Values *values = listing->values;
    const Kernel *kernel = values->kernel;
    int32_t count = (int32_t)kernel->code.count;
    values->reads.count = listing->guarded.count = 0;
    values->all.count = entry_value(LOCATION_COUNT);
    memset(listing->writes, 0, sizeof listing->writes);
    make_room(listing, 0, 0, 0);
    for (int32_t index = 0;; index++) {
        if (!values->has_calls)
            index = list_usual_instructions(listing, index, count);
        values->first_read[index] = (uint32_t)values->reads.count;
        values->first_result[index] = (ValueId)values->all.count;
        if (index == count)
            break;
        const Memo *memo = memo_of(kernel, index);
        bool guarded = is_guarded(&kernel->code.items[index]);
        values->register_results[index] = 0;
        listing->guarded.items[listing->guarded.count] = index;
        listing->guarded.count += guarded;
        list_instruction(listing, index, memo->accesses, memo->read_count, memo->write_count, guarded);
        if (values->has_calls && leaves_section(kernel, index))
            list_call(listing, index);
    }
    memset(reads_of(values, count), 0, USUAL_READS * sizeof(Read));
}

static void number_slots(Listing *listing) {
    Values *values = listing->values;
    bool is_read[LOCATION_COUNT] = {0};
    for (const Read *read = values->reads.items, *end = read + values->reads.count; read < end; read++)
        is_read[read->location] = true;
    memset(values->slot_of, 0xff, sizeof values->slot_of);
    unsigned count = 0;
    for (unsigned location = 0; location < LOCATION_COUNT; location++) {
        if (!(is_read[location] | listing->writes[location].values))
            continue;
        values->slot_of[location] = (int16_t)count;
        values->location_of[count++] = location;
    }
    values->slot_count = count;
}

// Puts the entry values next to the results. That renumbers those, except in the reads.
static void close_gap(Values *values) {
    unsigned gap = gap_of(values);
    size_t count = values->kernel->code.count;
    values->all.items += gap;
    values->all.count -= gap;
    values->all.capacity -= gap;
    values->all.items[0] = (Value){0};
    for (unsigned slot = 0; slot < values->slot_count; slot++)
        make_value(VALUE_ENTRY, -1, (Access){.location = values->location_of[slot]}, 0,
                   &values->all.items[entry_value(slot)]);
    ValueId *first_result = values->first_result, *register_results = values->register_results;
    for (size_t index = 0; index <= count; index++)
        first_result[index] -= gap;
    for (size_t index = 0; index < count; index++)
        register_results[index] -= gap & -(unsigned)(register_results[index] != 0);
}

void list_code(Arena *arena, Values *values, Listing *listing) {
    size_t count = values->kernel->code.count;
    values->first_read = NEW_RAW(arena, uint32_t, count + 1);
    values->first_result = NEW_RAW(arena, ValueId, count + 1);
    values->register_results = NEW_RAW(arena, ValueId, count);
    VEC_RESERVE(arena, &values->reads, (USUAL_READS + 1) * (count + PADDED_ACCESSES));
    VEC_RESERVE(arena, &values->all, entry_value(LOCATION_COUNT) + 3 * (count + 1));
    listing->arena = arena;
    listing->values = values;
    listing->guarded = (Indices){.items = NEW_RAW(arena, int32_t, count)};
    list_accesses(listing);
    number_slots(listing);
    if (values->has_calls)
        list_accesses(listing);
    close_gap(values);
}
