#include "rewriter/passes/stack/lookups.h"

#include "rewriter/passes/stack/selection.h"

// Places that hold something else than the rest, each of which takes a test and a select.
enum { MAX_EXCEPTIONS = 2, MAX_SLOPE = 256, BIAS_UNIT = 256 };

// False when the bytes are a run-time value.
static bool held_at(const Lookup *lookup, uint32_t place, unsigned part, Contents *held) {
    const FrameAccess *load = lookup->load;
    return join_contents(lookup->frame, load->contents + place * load->stride + 4 * part,
                         MIN(load->bytes, 4U), held) &&
           (!held->value || held->value->file == FILE_BANK);
}

// Padding that nothing ever wrote cannot be what the program reads.
static bool is_unwritten(const Lookup *lookup, uint32_t place, unsigned part) {
    return !memchr(lookup->is_written + start_of(lookup->load, place) + 4 * part, true,
                   MIN(lookup->load->bytes, 4U));
}

bool needs_variable(const Lookup *lookup, uint32_t place, unsigned part) {
    Contents held;
    return !held_at(lookup, place, part, &held) && !is_unwritten(lookup, place, part);
}

static bool bank_address(const Lookup *lookup, uint32_t place, unsigned part, uint32_t *bank,
                         int32_t *offset) {
    Contents held;
    if (!held_at(lookup, place, part, &held) || !held.value)
        return false;
    *bank = held.value->bank;
    *offset = (int32_t)(held.value->bank_offset + held.byte);
    return true;
}

static int32_t source_offset(const Lookup *lookup, uint32_t place) {
    int32_t origin = lookup->origin;
    for (unsigned i = 0; i < lookup->break_count && lookup->breaks[i].place <= place; i++)
        origin = lookup->breaks[i].origin;
    return origin + lookup->slope * (int32_t)start_of(lookup->load, place);
}

// An index with no known bound reaches the copies of all parameters. Two places in a row that leave the line
// start another.
static void find_breaks(Lookup *lookup, uint32_t first) {
    const FrameAccess *load = lookup->load;
    for (uint32_t place = first; place + 1 < place_count(load) && lookup->break_count < MAX_BREAKS; place++) {
        uint32_t bank, next_bank;
        int32_t offset, next;
        if (bank_address(lookup, place, 0, &bank, &offset) && offset != source_offset(lookup, place) &&
            bank_address(lookup, place + 1, 0, &next_bank, &next) && bank == lookup->bank &&
            next_bank == bank && next - offset == (int32_t)load->stride)
            lookup->breaks[lookup->break_count++] = (Break){place, offset - (int32_t)start_of(load, place)};
    }
}

static bool sources_are_aligned(const Lookup *lookup, int32_t bytes) {
    bool are_aligned = source_offset(lookup, 0) % bytes == 0;
    for (unsigned i = 0; i < lookup->break_count; i++)
        are_aligned &= source_offset(lookup, lookup->breaks[i].place) % bytes == 0;
    return are_aligned;
}

static bool is_exception(const Lookup *lookup, uint32_t place, unsigned part) {
    uint32_t bank;
    int32_t offset;
    bool follows_line = bank_address(lookup, place, part, &bank, &offset) && bank == lookup->bank &&
                        offset == source_offset(lookup, place) + 4 * (int32_t)part;
    return lookup->method == FROM_BANK && !follows_line && !is_unwritten(lookup, place, part);
}

static unsigned count_exceptions(const Lookup *lookup) {
    unsigned count = 0;
    for (uint32_t place = 0; place < place_count(lookup->load); place++)
        for (unsigned part = 0; part < words_of(lookup->load); part++)
            count += is_exception(lookup, place, part);
    return count;
}

// Fits a line through `place` and the next one.
static bool plan_from_bank(const FrameCosts *costs, uint32_t place, Lookup *lookup) {
    const FrameAccess *load = lookup->load;
    int32_t offset, next, bytes = (int32_t)MIN(load->bytes, 4U);
    if (!bank_address(lookup, place + 1, 0, &lookup->bank, &next) ||
        !bank_address(lookup, place, 0, &lookup->bank, &offset))
        return false;
    lookup->method = FROM_BANK;
    lookup->slope = (next - offset) / (int32_t)load->stride;
    if (lookup->slope <= 0 || lookup->slope > MAX_SLOPE)
        return false;
    lookup->origin = offset - lookup->slope * (int32_t)start_of(load, place);
    lookup->break_count = 0;
    unsigned allowed = bytes < 4 ? 0 : MAX_EXCEPTIONS * words_of(load);
    if (lookup->slope == 1 && count_exceptions(lookup) > allowed)
        find_breaks(lookup, place);
    unsigned exceptions = count_exceptions(lookup);
    lookup->cost = distinct_places(costs, load) * COST_CONSTANT * ((words_of(load) + 1) >> 1) +
                   (2 * (exceptions + lookup->break_count) + (lookup->slope != 1)) * COST_ARITHMETIC;
    // An exception in another copy is a test that no run can confirm.
    return exceptions <= (lookup->break_count ? 0 : allowed) && source_offset(lookup, 0) >= 0 &&
           sources_are_aligned(lookup, bytes);
}

static void keep_cheaper(Lookup *best, Method method, double cost) {
    if (!best->method || cost < best->cost) {
        best->method = method;
        best->cost = cost;
        best->break_count = 0;
    }
}

Lookup plan_lookup(const FrameCosts *costs, const bool *is_written, const FrameAccess *load) {
    Lookup best = {load, costs->frame, .is_written = is_written}, line = best;
    uint32_t places = place_count(load), literals = 0, run_time = 0, words = places * words_of(load);
    for (uint32_t place = 0; place < places; place++)
        for (unsigned part = 0; part < words_of(load); part++) {
            Contents held;
            bool is_source = held_at(&best, place, part, &held) && !held.byte;
            bool is_padding = !is_source && is_unwritten(&best, place, part);
            literals += is_padding || (is_source && !held.value);
            run_time += !is_source && !is_padding;
        }
    uint32_t first = 0; // a partial copy leaves the places before it unwritten
    while (first < places && is_unwritten(&best, first, 0))
        first++;
    for (uint32_t place = first; place + 1 < places && place <= first + 2 * MAX_EXCEPTIONS; place++)
        if (plan_from_bank(costs, place, &line) && (!best.method || line.cost < best.cost))
            best = line;
    if (literals == words)
        keep_cheaper(&best, FROM_NEW_TABLE, distinct_places(costs, load) * COST_CONSTANT * words_of(load));
    if (load->bytes >= 4 && register_access_length(load) > 0 && run_time <= MAX_EXCEPTIONS &&
        2 * run_time < places)
        keep_cheaper(&best, BY_SELECTING,
                     (register_access_length(load) + 0.5 * literals) * COST_ARITHMETIC +
                         (words - literals - run_time) * COST_CONSTANT / 2);
    return best;
}

bool place_new_table(Lookup *lookup, Bytes *constants) {
    const Function *function = lookup->frame->function;
    const CubinFunction *source = function->source->function;
    const FrameAccess *load = lookup->load;
    size_t size = load->last - load->first + load->bytes, old_size = constants->size;
    size_t end = align_up(source->spare_constants.offset + old_size, 8) - source->spare_constants.offset;
    uint8_t *bytes = NEW(function->arena, uint8_t, end + size);
    if (old_size)
        memcpy(bytes, constants->data, old_size);
    for (size_t i = 0; i < size; i++)
        if (load->contents[i] >= CONTENT_NUMBER && load->contents[i] < CONTENT_BANK)
            bytes[end + i] = (uint8_t)(load->contents[i] - CONTENT_NUMBER);
    size_t at = end % 8;
    while (at + size <= old_size && memcmp(bytes + at, bytes + end, size) != 0)
        at += 8;
    if (at + size > old_size) {
        at = end;
        *constants = (Bytes){bytes, end + size};
    }
    lookup->bank = source->spare_constants.bank;
    lookup->slope = 1;
    lookup->origin = (int32_t)(source->spare_constants.offset + at - load->first);
    return constants->size <= source->spare_constants.room;
}

unsigned predicates_needed(const Lookup *lookup) {
    return lookup->method == BY_SELECTING ? selection_depth(lookup->load)
                                          : count_exceptions(lookup) || lookup->break_count;
}

static Value *source_at(FrameEdit *edit, const Lookup *lookup, uint32_t place, unsigned part) {
    if (needs_variable(lookup, place, part))
        return read_variable(edit->variables, start_of(lookup->load, place) / 4 + part);
    Contents held;
    bool is_held = held_at(lookup, place, part, &held);
    return is_held && held.value ? held.value : immediate(edit->frame->function, is_held ? held.number : 0);
}

static void build_by_selecting(FrameEdit *edit, const Lookup *lookup, Value **loaded) {
    const FrameAccess *load = lookup->load;
    Selection selection = selection_begin(&edit->offsets, load);
    for (unsigned part = 0; part < words_of(load); part++) {
        Value *leaves[MAX_SELECTED_PLACES];
        for (uint32_t place = 0; place < place_count(load); place++)
            leaves[place] = source_at(edit, lookup, place, part);
        loaded[part] = build_selection(&selection, leaves);
    }
}

static void build_exceptions(FrameEdit *edit, const Lookup *lookup, Index index, Value **loaded) {
    const FrameAccess *load = lookup->load;
    Builder builder = builder_before(edit->frame->function, load->inst);
    for (uint32_t place = 0; place < place_count(load); place++) {
        Value *test = NULL;
        for (unsigned part = 0; part < words_of(load); part++) {
            if (!is_exception(lookup, place, part))
                continue;
            test = test ? test : build_place_test(&builder, load, index, place);
            loaded[part] =
                build_copy_if(&builder, whole(test), source_at(edit, lookup, place, part), loaded[part]);
        }
    }
}

static Value *biased_index(FrameEdit *edit, const FrameAccess *load, Value *index, uint32_t bias) {
    Builder builder = builder_before(edit->frame->function, load->inst);
    const Inst *last = edit->biased_index ? edit->biased_index->def : NULL;
    if (!last || last->block != builder.block || last->args[0].value != index ||
        last->args[1].value->constant != bias)
        edit->biased_index = build_add(&builder, whole(index), number(&builder, bias));
    return edit->biased_index;
}

// The whole address in the bank.
static Value *build_address_past_breaks(Builder *builder, const Lookup *lookup, Index index) {
    Value *addend = number(builder, (uint32_t)(lookup->origin + index.addend)).value;
    for (const Break *next = lookup->breaks; next < lookup->breaks + lookup->break_count; next++) {
        Value *is_before = build_compare(builder, IF_LESS, true, whole(index.value),
                                         number(builder, index_at(index, lookup->load, next->place)), NULL);
        addend = build_select(builder, whole(is_before), addend,
                              number(builder, (uint32_t)(next->origin + index.addend)).value);
    }
    return build_add(builder, whole(index.value), whole(addend));
}

static void build_from_bank(FrameEdit *edit, const Lookup *lookup, Value **loaded) {
    const FrameAccess *load = lookup->load;
    Builder builder = builder_in_place_of(edit->frame->function, load->inst);
    Index index = build_index(&edit->offsets, load);
    Value *base = index.value;
    int32_t offset = lookup->origin + lookup->slope * index.addend, first = source_offset(lookup, 0);
    // The hardware takes the register as unsigned, and the offset in the instruction has only 16 bits.
    bool may_be_negative = index.addend > (int32_t)load->first;
    bool has_plain_offset = offset >= 0 && offset <= INT16_MAX - 16 && lookup->slope == 1;
    int32_t bias = may_be_negative ? (int32_t)align_up((size_t)index.addend, BIAS_UNIT) : 0;
    if (lookup->break_count) {
        Builder unguarded = builder_before(builder.function, load->inst);
        base = build_address_past_breaks(&unguarded, lookup, index);
        offset = 0;
    } else if (has_plain_offset && may_be_negative && bias <= offset) {
        base = biased_index(edit, load, base, (uint32_t)bias);
        offset -= bias;
    } else if (may_be_negative || !has_plain_offset) {
        if (index_at(index, load, 0))
            base = build_add(&builder, whole(base), number(&builder, -index_at(index, load, 0)));
        base = build_scaled_index(&builder, base, (uint32_t)lookup->slope, number(&builder, 0).value);
        offset = first;
    }
    bool takes_pairs =
        load->bytes >= 8 && sources_are_aligned(lookup, 8) && lookup->slope * (int32_t)load->stride % 8 == 0;
    Memory memory = {SPACE_CONSTANT, takes_pairs ? 8 : MIN(load->bytes, 4U), lookup->bank,
                     .is_signed = load->inst->memory.is_signed};
    for (unsigned part = 0; part < words_of(load);) {
        memory.offset = offset + 4 * (int32_t)part;
        const Inst *read = build_load(&builder, memory, base);
        EACH_RESULT (word, read)
            loaded[part++] = word;
    }
    build_exceptions(edit, lookup, index, loaded);
}

void build_lookup(FrameEdit *edit, const Lookup *lookup) {
    Value *loaded[MAX_ACCESS_WORDS] = {0};
    if (lookup->method == BY_SELECTING)
        build_by_selecting(edit, lookup, loaded);
    else
        build_from_bank(edit, lookup, loaded);
    replace_access(edit->frame, lookup->load, loaded);
}
