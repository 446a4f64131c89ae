// Arrays on the stack that are only copies, of parameters or of literals, are read where they came from.
// Needs the frame's contents. The stores that made the copy then go as dead code.
#include "rewriter/passes/passes.h"
#include "rewriter/passes/relocate.h"
#include "rewriter/passes/stack_selection.h"

// Places that hold something else than the rest, each of which takes a test and a select.
enum { MAX_EXCEPTIONS = 2, MAX_SLOPE = 256 };

typedef enum { BY_SELECTING, FROM_BANK, FROM_NEW_TABLE } Method;

typedef struct {
    const FrameAccess *load;
    Method method;
    double cost;
    // FROM_BANK: byte x of the frame, where a place starts, came from c[bank][origin + slope * x].
    uint32_t bank;
    int32_t origin, slope;
} Lookup;

typedef struct {
    Rewriter *rewriter;
    const Costs *costs;
    const FrameArray *array;
    VEC(Lookup) lookups;
    unsigned *mirrors; // by word: a register that follows its stores, for one that holds a run-time value
} Table;

static uint32_t start_of(const FrameAccess *load, uint32_t place) {
    return load->first + place * load->stride;
}

// False when the bytes are a run-time value.
static bool held_at(const FrameAccess *load, uint32_t place, unsigned part, Contents *held) {
    return join_contents(load->contents + place * load->stride + 4 * part, MIN(load->memory.bytes, 4U),
                         held) &&
           (held->is_number || is_bank_word(held->value));
}

static bool bank_address(const FrameAccess *load, uint32_t place, unsigned part, uint32_t *bank,
                         int32_t *offset) {
    Contents held;
    if (!held_at(load, place, part, &held) || held.is_number)
        return false;
    *bank = bank_of(held.value);
    *offset = (int32_t)(bank_offset_of(held.value) + held.byte);
    return true;
}

static bool follows_line(const Lookup *lookup, uint32_t place, unsigned part) {
    uint32_t bank;
    int32_t offset;
    return bank_address(lookup->load, place, part, &bank, &offset) && bank == lookup->bank &&
           offset ==
               lookup->origin + lookup->slope * (int32_t)start_of(lookup->load, place) + 4 * (int32_t)part;
}

// Padding that nothing ever wrote cannot be what the program reads.
static bool is_unwritten(const Frame *frame, const FrameAccess *load, uint32_t place, unsigned part) {
    uint32_t first = start_of(load, place) + 4 * part;
    VEC_EACH (store, &frame->accesses)
        if (store->memory.is_store && store->first < first + MIN(load->memory.bytes, 4U) &&
            first < store->last + store->memory.bytes)
            return false;
    return true;
}

static bool is_exception(const Table *table, const Lookup *lookup, uint32_t place, unsigned part) {
    return !follows_line(lookup, place, part) &&
           !is_unwritten(table->costs->frame, lookup->load, place, part);
}

// Fits a line through `place` and the next one.
static bool plan_from_bank(const Table *table, uint32_t place, Lookup *lookup) {
    const FrameAccess *load = lookup->load;
    int32_t offset, next;
    if (!bank_address(load, place + 1, 0, &lookup->bank, &next) ||
        !bank_address(load, place, 0, &lookup->bank, &offset))
        return false;
    lookup->slope = (next - offset) / (int32_t)load->stride;
    lookup->origin = offset - lookup->slope * (int32_t)start_of(load, place);
    unsigned exceptions = 0, allowed = load->memory.bytes < 4 ? 0 : MAX_EXCEPTIONS * words_of(load);
    for (place = 0; place < place_count(load) && exceptions <= allowed; place++)
        for (unsigned part = 0; part < words_of(load); part++)
            exceptions += is_exception(table, lookup, place, part);
    lookup->method = FROM_BANK;
    lookup->cost = distinct_places(table->costs, load) * COST_CONSTANT * ((words_of(load) + 1) >> 1) +
                   (2 * exceptions + (lookup->slope != 1)) * COST_ARITHMETIC;
    return exceptions <= allowed && lookup->slope > 0 && lookup->slope <= MAX_SLOPE &&
           lookup->origin + lookup->slope * (int32_t)load->first >= 0;
}

static void keep_cheaper(Lookup *best, Lookup other) {
    if (best->cost < 0 || other.cost < best->cost)
        *best = other;
}

// The cost is negative when there is no way.
static Lookup plan_lookup(const Table *table, const FrameAccess *load) {
    Lookup best = {load, .cost = -1}, line = best;
    uint32_t places = place_count(load), literals = 0, run_time = 0, words = places * words_of(load);
    for (uint32_t place = 0; place < places; place++) {
        for (unsigned part = 0; part < words_of(load); part++) {
            Contents held;
            bool is_source = held_at(load, place, part, &held) && (held.is_number || !held.byte);
            bool is_padding = !is_source && run_time <= MAX_EXCEPTIONS &&
                              is_unwritten(table->costs->frame, load, place, part);
            literals += is_padding || (is_source && held.is_number);
            run_time += !is_source && !is_padding;
        }
    }
    for (uint32_t place = 0; place + 1 < places && place <= 2 * MAX_EXCEPTIONS; place++)
        if (plan_from_bank(table, place, &line))
            keep_cheaper(&best, line);
    if (literals == words)
        keep_cheaper(&best,
                     (Lookup){load, FROM_NEW_TABLE,
                              distinct_places(table->costs, load) * COST_CONSTANT * words_of(load), 0, 0, 0});
    if (register_access_length(load) > 0 && run_time <= MAX_EXCEPTIONS && 2 * run_time < places)
        keep_cheaper(&best, (Lookup){load, BY_SELECTING,
                                     (register_access_length(load) + 0.5 * literals) * COST_ARITHMETIC +
                                         (words - literals - run_time) * COST_CONSTANT / 2,
                                     0, 0, 0});
    return best;
}

static Source source_at(const Table *table, const FrameAccess *load, uint32_t place, unsigned part) {
    Contents held;
    if (held_at(load, place, part, &held))
        return held.is_number ? from_immediate(held.number)
                              : from_bank(bank_of(held.value), bank_offset_of(held.value));
    unsigned mirror = table->mirrors[start_of(load, place) / 4 + part];
    return from_register(mirror ? mirror : RZ);
}

static void build_by_selecting(Table *table, FrameEdit *change, const FrameAccess *load, Builder *builder) {
    Selection selection = {.index = index_of(change, load, builder)};
    for (unsigned part = 0; part < words_of(load); part++) {
        Source leaves[MAX_SELECTED_PLACES];
        for (uint32_t place = 0; place < place_count(load); place++)
            leaves[place] = source_at(table, load, place, part);
        build_selection(change, load, &selection, leaves, data_register(change, load, part), builder);
    }
}

static void build_exceptions(Table *table, FrameEdit *change, const Lookup *lookup, Index index,
                             Builder *builder) {
    const FrameAccess *load = lookup->load;
    for (uint32_t place = 0; place < place_count(load); place++) {
        for (unsigned part = 0; part < words_of(load); part++) {
            if (!is_exception(table, lookup, place, part))
                continue;
            unsigned taken = 0, predicate = take_predicate(change, load, &taken);
            build_test_equal(builder, predicate, index.reg, start_of(load, place) - (uint32_t)index.addend);
            build_move_if(builder, predicate, data_register(change, load, part),
                          source_at(table, load, place, part));
        }
    }
}

static void build_from_bank(Table *table, FrameEdit *change, const Lookup *lookup, Builder *builder) {
    const FrameAccess *load = lookup->load;
    Index index = index_of(change, load, builder), scaled = index;
    int32_t offset = lookup->origin + lookup->slope * index.addend;
    // The hardware takes the register as unsigned, and the offset in the instruction has only 16 bits.
    if (index.addend > (int32_t)load->first || offset < 0 || offset > INT16_MAX - 16 || lookup->slope != 1) {
        scaled.reg = change->scratch + 1;
        build_add(builder, scaled.reg, index.reg, from_immediate((uint32_t)index.addend - load->first));
        build_multiply_add(builder, scaled.reg, scaled.reg, from_immediate((uint32_t)lookup->slope), RZ);
        offset = lookup->origin + lookup->slope * (int32_t)load->first;
    }
    int32_t first = lookup->origin + lookup->slope * (int32_t)load->first;
    bool takes_pairs =
        load->memory.bytes >= 8 && first % 8 == 0 && lookup->slope * (int32_t)load->stride % 8 == 0;
    unsigned bytes = takes_pairs ? 8 : MIN(load->memory.bytes, 4U);
    change->failed |= first % (int32_t)bytes != 0;
    for (unsigned at = 0; at < load->memory.bytes; at += bytes)
        build_load(builder, data_register(change, load, at / 4),
                   (Address){SPACE_CONSTANT, lookup->bank, scaled.reg, offset + (int32_t)at}, bytes,
                   load->memory.is_signed);
    if (lookup->method == FROM_BANK)
        build_exceptions(table, change, lookup, index, builder);
}

// Appends the load's bytes to the kernel's constants, unless an earlier load's are the same.
static void place_new_table(FrameEdit *change, Lookup *lookup) {
    Kernel *kernel = change->rewriter->kernel;
    const FrameAccess *load = lookup->load;
    size_t size = load->last - load->first + load->memory.bytes, old_size = kernel->appended_constants.size;
    size_t end = align_up(kernel->function->spare_constants.offset + old_size, 8) -
                 kernel->function->spare_constants.offset;
    uint8_t *bytes = NEW(change->rewriter->arena, uint8_t, end + size);
    if (old_size)
        memcpy(bytes, kernel->appended_constants.data, old_size);
    for (size_t i = 0; i < size; i++)
        bytes[end + i] = load->contents[i] < CONTENT_VALUE && load->contents[i] >= CONTENT_NUMBER
                             ? (uint8_t)(load->contents[i] - CONTENT_NUMBER)
                             : 0;
    size_t at = end % 8;
    while (at + size <= old_size && memcmp(bytes + at, bytes + end, size) != 0)
        at += 8;
    if (at + size > old_size) {
        at = end;
        kernel->appended_constants = (Bytes){bytes, end + size};
        change->failed |= end + size > kernel->function->spare_constants.room;
    }
    lookup->bank = kernel->function->spare_constants.bank;
    lookup->slope = 1;
    lookup->origin = (int32_t)(kernel->function->spare_constants.offset + at - load->first);
}

static void take_mirrors(Table *table, FrameEdit *change, const FrameAccess *load) {
    for (uint32_t place = 0; place < place_count(load); place++) {
        for (unsigned part = 0; part < words_of(load); part++) {
            unsigned *mirror = &table->mirrors[start_of(load, place) / 4 + part];
            Contents held;
            if (!*mirror && !held_at(load, place, part, &held) &&
                !is_unwritten(change->frame, load, place, part))
                *mirror = take_temporary(change);
        }
    }
}

static void follow_store(const Table *table, FrameEdit *change, const FrameAccess *store) {
    Builder builder = builder_for_access(change, store);
    for (unsigned part = 0; part < words_of(store); part++) {
        unsigned mirror = table->mirrors[store->first / 4 + part];
        if (mirror)
            build_insert(&builder, mirror, mirror, data_register(change, store, part), store->first % 4,
                         MIN(store->memory.bytes, 4U));
    }
    change->failed |= !builder_insert_before(&builder, &change->edit, store->index);
}

static bool redirect_loads(Table *table, Frame *frame) {
    Rewriter *rewriter = table->rewriter;
    Kernel saved = snapshot(rewriter);
    FrameEdit change = frame_edit_begin(rewriter, frame);
    table->mirrors = NEW(rewriter->scratch, unsigned, frame->words);
    VEC_EACH (lookup, &table->lookups)
        take_mirrors(table, &change, lookup->load);
    VEC_EACH (store, &frame->accesses)
        if (store->memory.is_store && !is_indexed(store))
            follow_store(table, &change, store);
    VEC_EACH (lookup, &table->lookups) {
        Builder builder = builder_for_access(&change, lookup->load);
        if (lookup->method == FROM_NEW_TABLE)
            place_new_table(&change, lookup);
        if (lookup->method == BY_SELECTING)
            build_by_selecting(table, &change, lookup->load, &builder);
        else
            build_from_bank(table, &change, lookup, &builder);
        replace_access(&change, lookup->load, &builder);
    }
    return frame_edit_finish(&change, &saved, rewriter->register_budget);
}

static bool consider_table(Rewriter *rewriter, Frame *frame, const FrameArray *array) {
    if (array->has_indexed_store)
        return false;
    find_frame_contents(frame);
    const Costs *costs = costs_of(frame);
    Table table = {rewriter, costs, array, {0}, NULL};
    double saving = 0;
    VEC_EACH (access, &frame->accesses) {
        double cost = local_cost(costs, access, array->first_word, array->end_word);
        saving += cost;
        if (cost == 0 || !is_indexed(access))
            continue;
        Lookup lookup = plan_lookup(&table, access);
        if (lookup.cost < 0)
            return false;
        saving -= lookup.cost * frequency_of(costs, access);
        VEC_PUSH(rewriter->scratch, &table.lookups, lookup);
    }
    Finding *finding = add_finding(
        rewriter, PASS_TABLES, array->index,
        "every thread copies a parameter or a table of literals to its stack",
        "index the parameter itself (__grid_constant__), or declare the table static const at file scope");
    finding->gain = MAX(saving, 0.0) / costs->total;
    finding->declined = saving <= 0 && !is_forced(rewriter, PASS_TABLES);
    finding->fixed = !finding->declined && redirect_loads(&table, frame);
    finding->outcome = finding->fixed ? "read from its source"
                       : finding->declined
                           ? "lanes read different entries so often that the copy is faster"
                           : "too few registers, predicates or bytes of constant memory are free";
    return finding->fixed;
}

void pass_tables(Rewriter *rewriter) {
    visit_arrays(rewriter, consider_table);
}
