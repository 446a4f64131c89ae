#include "rewriter/passes/relocate.h"

#include "rewriter/passes/stack_selection.h"

// Shared addresses that are worked out beside the stack addresses that they stand for.
typedef struct {
    uint8_t registers[LOCATION_UNIFORM]; // by the stack address's register
    bool *is_scaled;                     // by value
} Rows;

typedef struct {
    FrameEdit *change;
    const FrameAccess *access;
    const Home *homes;
    const SharedLayout *layout;
    Rows *rows;
    Builder builder;
} Move;

double register_access_length(const FrameAccess *access) {
    if (!is_indexed(access))
        return access->memory.bytes < 4;
    if (access->memory.bytes < 4 || place_count(access) > MAX_SELECTED_PLACES)
        return -1;
    uint32_t places = place_count(access), tests = 32 - (uint32_t)__builtin_clz(places - 1);
    return access->memory.is_store ? places * (1 + words_of(access))
                                   : tests + (places - 1) * words_of(access);
}

double shared_access_cost(const FrameAccess *access, uint32_t element) {
    uint32_t pieces = MAX(access->memory.bytes / element, 1U);
    double arithmetic =
        (is_indexed(access) ? (access->memory.bytes < element ? 4 : 1) : 0) + (pieces - words_of(access));
    return pieces * COST_SHARED + arithmetic * COST_ARITHMETIC;
}

// One word, or less, of an access: at `address` in memory that keeps `element` bytes together.
static void transfer(Move *move, unsigned part, Address address, uint32_t element, uint32_t columns) {
    const MemoryAccess *memory = &move->access->memory;
    unsigned data = data_register(move->change, move->access, part), bytes = MIN(memory->bytes, 4U),
             piece = move->change->scratch + 2;
    unsigned size = MIN(bytes, element);
    for (unsigned at = 0; at < bytes; at += size, address.offset += (int32_t)(size * columns)) {
        if (memory->is_store) {
            if (at)
                build_extract(&move->builder, piece, data, 8 * at, 32 - 8 * at, false);
            build_store(&move->builder, address, at ? piece : data, size);
            continue;
        }
        build_load(&move->builder, at ? piece : data, address, size, memory->is_signed && size == bytes);
        if (at)
            build_insert(&move->builder, data, data, piece, at, size);
    }
    if (memory->is_signed && size < bytes)
        build_extract(&move->builder, data, data, 0, 8 * bytes, true);
}

static int32_t shared_offset(const Move *move, uint32_t byte) {
    const SharedLayout *layout = move->layout;
    uint32_t moved = 4 * move->homes[byte / 4].place + byte % 4;
    return (int32_t)(layout->start + (moved - moved % layout->element) * layout->columns +
                     moved % layout->element);
}

static void move_in_register(Move *move, unsigned part, unsigned home) {
    const MemoryAccess *memory = &move->access->memory;
    unsigned data = data_register(move->change, move->access, part), bytes = MIN(memory->bytes, 4U),
             position = move->access->first % 4;
    if (!memory->is_store)
        build_extract(&move->builder, data, home, 8 * position, 8 * bytes, memory->is_signed);
    else if (bytes == 4)
        build_move(&move->builder, home, from_register(data));
    else
        build_insert(&move->builder, home, home, data, position, bytes);
}

static void move_fixed(Move *move) {
    const FrameAccess *access = move->access;
    const Operand *address =
        &move->change->rewriter->kernel->code.items[access->index].operands[access->memory.address];
    // A copy, since a load may overwrite its own address. It is dead code unless a word stays behind.
    unsigned base = move->change->scratch;
    build_add(&move->builder, base, address->reg,
              address->ureg == URZ ? from_register(RZ) : (Source){SOURCE_UNIFORM, address->ureg, 0});
    for (unsigned part = 0; part < words_of(access); part++) {
        Home home = move->homes[access->first / 4 + part];
        if (home.kind == HOME_REGISTER)
            move_in_register(move, part, home.place);
        else if (home.kind == HOME_STACK)
            transfer(move, part, (Address){SPACE_LOCAL, 0, base, (int32_t)(address->value + 4 * part)}, 4, 1);
        else
            transfer(
                move, part,
                (Address){SPACE_SHARED, 0, move->layout->base, shared_offset(move, access->first + 4 * part)},
                move->layout->element, move->layout->columns);
    }
}

// For an address that is a fixed place plus a scaled number: that number, and the place in the frame.
static const Input *find_number(const Frame *frame, ValueId address, int32_t *place) {
    const Operation *operation = operation_of(frame->analysis, address);
    for (unsigned i = 0;
         operation && operation->kind == OPERATION_SUM && operation->input_count == 2 && i < 2; i++) {
        const Input *number = &operation->inputs[i];
        ValueId other = operation->inputs[1 - i].value;
        if (is_bank_word(number->value) || is_bank_word(other) || !number->value || number->width != 32 ||
            number->negated)
            continue;
        const Pointer *pointer = &frame->pointers.of_value[other];
        *place = (int32_t)(4 * frame->words + pointer->offset.low);
        if (pointer->is_pointer && !pointer->is_generic && is_exact_range(pointer->offset) &&
            is_register(value_of(frame->analysis, number->value)->location))
            return number;
    }
    return NULL;
}

// Scales the number where the address is made from it, which takes the place of that instruction for all of
// the address's users. Returns the register with the thread's base plus the index's row, or 0.
static unsigned scale_at_source(Move *move, Index *index) {
    FrameEdit *change = move->change;
    const Analysis *analysis = change->frame->analysis;
    ValueId address = operand_value(&analysis->values, move->access->index, move->access->memory.address, 0);
    int32_t place;
    const Input *number = find_number(change->frame, address, &place);
    if (!number || !multiplies_in_full(analysis->kernel->arch, move->layout->columns))
        return 0;
    const Value *value = value_of(analysis, address);
    uint8_t *row = &move->rows->registers[value->location];
    *row = *row ? *row : (uint8_t)take_temporary(change);
    if (!move->rows->is_scaled[address]) {
        Builder builder = builder_begin(change->rewriter->scratch, analysis->kernel->arch,
                                        &analysis->kernel->code.items[value->site]);
        build_multiply_add(&builder, *row, value_of(analysis, number->value)->location,
                           from_immediate(move->layout->columns << number->shift), move->layout->base);
        change->failed |= !builder_insert_before(&builder, &change->edit, value->site);
    }
    move->rows->is_scaled[address] = true;
    index->addend += (int32_t)change->bias + place;
    return *row;
}

static void move_indexed_to_shared(Move *move) {
    const FrameAccess *access = move->access;
    const SharedLayout *layout = move->layout;
    Builder *builder = &move->builder;
    Index index = index_of(move->change, access, builder);
    unsigned row = move->change->scratch, rest = row + 1;
    uint32_t element = layout->element, base = layout->base;
    bool needs_sum =
        index.addend > (int32_t)access->first && !multiplies_in_full(builder->arch, layout->columns);
    bool crosses_elements = access->stride % element;
    if (index.addend && (needs_sum || crosses_elements)) {
        build_add(builder, row, index.reg, from_immediate((uint32_t)index.addend));
        index = (Index){row, 0};
    }
    uint32_t within = crosses_elements ? 0 : access->first % element;
    if (crosses_elements) {
        build_and(builder, rest, index.reg, element - 1);
        build_and(builder, row, index.reg, ~(element - 1));
        build_add(builder, rest, base, from_register(rest));
        index.reg = row;
        base = rest;
    }
    unsigned scaled = index.reg == row ? 0 : scale_at_source(move, &index);
    if (scaled)
        row = scaled;
    else
        build_multiply_add(builder, row, index.reg, from_immediate(layout->columns), base);
    uint32_t word = access->first / 4;
    int32_t offset = shared_offset(move, 4 * word) +
                     (index.addend - (int32_t)(4 * word + within)) * (int32_t)layout->columns +
                     (int32_t)within;
    for (unsigned part = 0; part < words_of(access); part++)
        transfer(move, part, (Address){SPACE_SHARED, 0, row, offset + (int32_t)(4 * part * layout->columns)},
                 element, layout->columns);
}

static unsigned home_at(const Move *move, uint32_t place, unsigned part) {
    return move->homes[(move->access->first + place * move->access->stride) / 4 + part].place;
}

static void load_from_registers(Move *move) {
    const FrameAccess *access = move->access;
    Selection selection = {.index = index_of(move->change, access, &move->builder)};
    for (unsigned part = 0; part < words_of(access); part++) {
        Source leaves[MAX_SELECTED_PLACES];
        for (uint32_t place = 0; place < place_count(access); place++)
            leaves[place] = from_register(home_at(move, place, part));
        build_selection(move->change, access, &selection, leaves, data_register(move->change, access, part),
                        &move->builder);
    }
}

static void store_to_registers(Move *move) {
    const FrameAccess *access = move->access;
    Index index = index_of(move->change, access, &move->builder);
    // Tests take their turn over the free predicates, so that one need not wait for the move before it.
    unsigned predicates[PT], count = 0, taken = 0;
    do
        predicates[count++] = take_predicate(move->change, access, &taken);
    while (count < PT && (move->change->busy_predicates[access->index] | taken) != low_mask(PT) &&
           !move->change->failed);
    for (uint32_t place = 0; place < place_count(access); place++) {
        build_test_equal(&move->builder, predicates[place % count], index.reg,
                         access->first + place * access->stride - (uint32_t)index.addend);
        for (unsigned part = 0; part < words_of(access); part++)
            build_move_if(&move->builder, predicates[place % count], home_at(move, place, part),
                          from_register(data_register(move->change, access, part)));
    }
}

void relocate_accesses(FrameEdit *change, const Home *homes, const SharedLayout *layout) {
    Rows rows = {.is_scaled =
                     NEW(change->rewriter->scratch, bool, change->frame->analysis->values.all.count)};
    VEC_EACH (access, &change->frame->accesses) {
        bool stays = true;
        for (uint32_t word = access->first / 4; word < end_word(access); word++)
            stays &= homes[word].kind == HOME_STACK;
        if (stays || change->failed)
            continue;
        Move move = {change, access, homes, layout, &rows, builder_for_access(change, access)};
        if (!is_indexed(access))
            move_fixed(&move);
        else if (homes[access->first / 4].kind == HOME_SHARED)
            move_indexed_to_shared(&move);
        else if (access->memory.is_store)
            store_to_registers(&move);
        else
            load_from_registers(&move);
        replace_access(change, access, &move.builder);
    }
}
