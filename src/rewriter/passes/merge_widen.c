#include "rewriter/passes/merge_widen.h"

#include "rewriter/ir/builder.h"

enum { MAX_WORDS = WIDEST_ACCESS / 4, MAX_ACCESS_ARGS = INPUT_DATA + MAX_WORDS + MAX_OPERANDS };

static bool is_store_group(const Group *group) {
    return group->members[0].inst->op == IR_STORE;
}

static unsigned words_in(unsigned bytes) {
    return (bytes + 3) / 4;
}

// The number of the first instruction in its block that reads what the load gives.
static uint32_t first_use(const Inst *load, const uint32_t *numbers) {
    uint32_t first = UINT32_MAX;
    EACH_RESULT (result, load)
        EACH_USE (use, result)
            if (use->user->block == load->block && use->user->op != IR_PHI)
                first = MIN(first, numbers[use->user->id]);
    return first;
}

void choose_site(Group *group, const uint32_t *numbers, bool loads_late) {
    unsigned site = 0;
    for (uint32_t needed = UINT32_MAX; loads_late && site < group->last_site; site++) {
        needed = MIN(needed, first_use(group->members[site].inst, numbers));
        if (needed <= numbers[group->members[site + 1].inst->id])
            break;
    }
    group->site = is_store_group(group) ? group->count - 1 : site;
}

// Kepler's texture loads each have an address of their own, which goes with them.
static void drop_own_address(Forecast *forecast, const Inst *access) {
    for (unsigned i = INPUT_BASE; i <= INPUT_BASE_HIGH; i++) {
        const Value *word = access->args[i].value;
        if (word->def && word->def->block == access->block && word->def->op != IR_PHI && has_one_use(word))
            add_live_range(forecast, forecast->numbers[word->def->id], forecast->numbers[access->id], -1);
    }
}

void add_group_ranges(Forecast *forecast, const Group *group) {
    uint32_t at = forecast->numbers[group->members[group->site].inst->id];
    // By word: the member that is furthest from the site. A hole needs a register at the site too.
    uint32_t furthest[MAX_WORDS] = {at, at, at, at};
    for (unsigned i = 0; i < group->count; i++) {
        const Member *member = &group->members[i];
        uint32_t number = forecast->numbers[member->inst->id];
        unsigned first = member->position / 4, words = words_in(member->inst->memory.bytes);
        for (unsigned word = first; word < first + words; word++)
            furthest[word] =
                is_store_group(group) ? MIN(furthest[word], number) : MAX(furthest[word], number);
        if (i != group->site)
            drop_own_address(forecast, member->inst);
        if (!is_store_group(group) && i <= group->site)
            add_live_range(forecast, number, at + 1, -(int)words);
        else if (member->inst->memory.bytes >= 4)
            add_live_range(forecast, number, number + 1, -(int)words);
    }
    for (unsigned word = 0; word < words_in(group->bytes); word++)
        add_live_range(forecast, MIN(at, furthest[word]), MAX(at, furthest[word]) + 1, 1);
}

// Whether every reader of the piece could as well take it from the wide word.
static bool needs_no_extraction(const Member *member) {
    EACH_USE (use, member->inst->results[0]) {
        bool reads_piece_only =
            use->role == ARG_INPUT && use->from + use->width <= 8 * member->inst->memory.bytes;
        if (use->user->op != IR_PERMUTE &&
            !(reads_piece_only && (member->position % 4 == 0 || use->user->op == IR_STORE)))
            return false;
    }
    return true;
}

unsigned count_packing(const Group *group) {
    unsigned count = 0;
    for (const Member *member = group->members; member < group->members + group->count; member++)
        if (member->inst->memory.bytes < 4)
            count += is_store_group(group) ? member->position % 4 != 0 : !needs_no_extraction(member);
    return count;
}

Inst *build_access_like(Builder *builder, const Inst *narrow, Memory memory, Value *const *words) {
    Arg args[MAX_ACCESS_ARGS];
    Inst model = {.op = narrow->op,
                  .effects = narrow->effects,
                  .args = args,
                  .input_count = INPUT_DATA,
                  .result_count = words ? 0 : words_in(memory.bytes),
                  .memory = memory};
    memcpy(args, narrow->args, INPUT_DATA * sizeof(Arg));
    for (unsigned i = 0; words && i < words_in(memory.bytes); i++)
        args[model.input_count++] = field(words[i], 0, MIN(8U * memory.bytes, 32U), false);
    model.arg_count = model.input_count;
    EACH_ARG (arg, narrow)
        if (arg->role == ARG_OPERAND)
            args[model.arg_count++] = *arg;
    return build_inst(builder, model, FILE_GENERAL);
}

// The access at the group's site, widened to the whole group.
static Inst *build_wide_access(Builder *builder, const Group *group, Value *const *words) {
    const Member *site = &group->members[group->site];
    Memory memory = site->inst->memory;
    memory.bytes = group->bytes;
    memory.is_signed = false;
    memory.offset -= (int32_t)site->position;
    return build_access_like(builder, site->inst, memory, words);
}

// Repeats a member for the threads that fail the test of distance, which is made at the first such member.
// NULL if the member needs no test.
static Inst *repeat_where_close(Builder builder, const Group *group, unsigned member, Value **apart) {
    const Inst *narrow = group->members[member].inst;
    if (!group->obstacles.count || member < group->first_tested)
        return NULL;
    if (!*apart)
        *apart = build_distance_test(&builder, &group->obstacles, narrow);
    builder.guard = negation(whole(*apart));
    Value *data[MAX_WORDS] = {0};
    for (unsigned i = INPUT_DATA; i < narrow->input_count; i++)
        data[i - INPUT_DATA] = narrow->args[i].value;
    return build_access_like(&builder, narrow, narrow->memory, narrow->op == IR_STORE ? data : NULL);
}

static void widen_stores(Function *function, const Group *group) {
    Value *words[MAX_WORDS] = {0}, *apart = NULL;
    for (unsigned i = 0; i < group->count; i++) {
        Inst *store = group->members[i].inst;
        unsigned position = group->members[i].position, bytes = store->memory.bytes;
        Value **word = &words[position / 4], *data = store->args[INPUT_DATA].value;
        Builder builder = builder_in_place_of(function, store);
        if (bytes < 4 && (*word || position % 4))
            *word = build_insert(&builder, *word ? *word : data, data, position % 4, bytes);
        else
            for (unsigned part = 0; part < words_in(bytes); part++)
                word[part] = store->args[INPUT_DATA + part].value;
        if (repeat_where_close(builder, group, i, &apart))
            builder.guard = whole(apart);
        if (i == group->site)
            build_wide_access(&builder, group, words);
        replace_inst(function, store, NULL);
    }
}

static void widen_loads(Function *function, const Group *group, const uint32_t *numbers, uint32_t numbered) {
    uint32_t start = numbers[group->members[0].inst->id];
    Builder builder = builder_in_place_of(function, group->members[group->site].inst);
    Inst *wide = build_wide_access(&builder, group, NULL);
    Value *apart = NULL;
    for (unsigned i = 0; i < group->count; i++) {
        const Member *member = &group->members[i];
        Inst *load = member->inst;
        if (i < group->site)
            move_inst(load->block, group->members[group->site].inst, load);
        builder = builder_in_place_of(function, load);
        Value *pieces[MAX_WORDS];
        for (unsigned part = 0; part < load->result_count; part++) {
            unsigned word = member->position / 4 + part;
            pieces[part] =
                build_view(&builder, field(wide->results[word], member->position % 4 * 8,
                                           MIN(8 * load->memory.bytes, 32), load->memory.is_signed));
            // Where the guard is false, the wide load can keep an old value that is there before the group.
            const Inst *def = load->guard ? load->olds[part].value->def : NULL;
            if (load->guard && load->memory.bytes >= 4 &&
                (!def || (def->id < numbered && numbers[def->id] < start))) {
                set_arg(&wide->olds[word], load->olds[part].value);
                replace_uses(load->results[part], pieces[part]);
            }
        }
        Inst *again = repeat_where_close(builder, group, i, &apart);
        for (unsigned part = 0; again && part < load->result_count; part++) {
            set_arg(&again->olds[part], pieces[part]);
            pieces[part] = again->results[part];
        }
        replace_inst(function, load, pieces);
    }
}

void widen_group(Function *function, const Group *group, const uint32_t *numbers, uint32_t numbered) {
    if (is_store_group(group))
        widen_stores(function, group);
    else
        widen_loads(function, group, numbers, numbered);
}
