#include "rewriter/passes/merge.h"

#include "flow/transfer.h"
#include "rewriter/passes/merge_gather.h"
#include "rewriter/passes/merge_groups.h"

enum { TUPLE = WIDEST_ACCESS / 4, MAX_TUPLES = 32, MAX_DOUBLED_INSTRUCTIONS = 2048, MAX_ASSUMPTIONS = 8 };

// The accesses saved, as a share of all instructions, that pay for new code and for a second copy of it.
#define LEAST_SHARE 0.02
#define LEAST_SHARE_TO_DOUBLE 0.06
// A second copy must also save this share of the accesses that go through the cache.
#define LEAST_ACCESS_SHARE_TO_DOUBLE 0.4
// An access takes about as long as this many other instructions.
enum { ACCESS_COST = 2 };

static void build_piece(Builder *builder, const Kernel *kernel, const Group *group, unsigned member,
                        unsigned tuple) {
    const NarrowAccess *narrow = group->members[member].narrow;
    unsigned to = kernel->code.items[narrow->index].operands[narrow->access.data].reg;
    unsigned position = group->members[member].position, bytes = narrow->access.bytes;
    for (unsigned part = 0; 4 * part < bytes; part++)
        build_extract(builder, to + part, tuple + position / 4 + part, position % 4 * 8, 8 * MIN(bytes, 4U),
                      narrow->access.is_signed);
}

// The wide load replaces the member `site`. The members up to that one take their pieces right after it.
static bool emit_loads(Edit *edit, const Group *group, unsigned site, unsigned tuple) {
    const Kernel *kernel = edit->kernel;
    int32_t index = group->members[site].narrow->index;
    Builder wide = builder_begin(edit->arena, kernel->arch, &kernel->code.items[index]), pieces = wide,
            blank = wide;
    build_widened(&wide, &kernel->code.items[index], group->members[site].position, group->bytes, tuple);
    for (unsigned i = 0; i <= site; i++)
        build_piece(&pieces, kernel, group, i, tuple);
    bool built = !pieces.failed && builder_replace(&wide, edit, index);
    VEC_EACH (piece, &pieces.code)
        edit_insert_after(edit, index, piece);
    for (unsigned i = 0; built && i < group->count; i++) {
        Builder later = blank;
        if (i > site)
            build_piece(&later, kernel, group, i, tuple);
        built = i == site || builder_replace(&later, edit, group->members[i].narrow->index);
    }
    return built;
}

static bool emit_stores(Edit *edit, const Group *group, unsigned tuple) {
    bool built = true, started[TUPLE] = {0};
    for (unsigned i = 0; built && i < group->count; i++) {
        const NarrowAccess *narrow = group->members[i].narrow;
        const Instruction *store = &edit->kernel->code.items[narrow->index];
        unsigned position = group->members[i].position, bytes = narrow->access.bytes;
        unsigned data = store->operands[narrow->access.data].reg, word = position / 4;
        Builder builder = builder_begin(edit->arena, edit->kernel->arch, NULL);
        if (bytes < 4 && (started[word] || position % 4))
            build_insert(&builder, tuple + word, started[word] ? tuple + word : data, data, position % 4,
                         bytes);
        else
            for (unsigned part = 0; 4 * part < bytes; part++)
                build_move(&builder, tuple + word + part, from_register(data == RZ ? RZ : data + part));
        started[word] = true;
        if (i + 1 == group->count)
            build_widened(&builder, store, position, group->bytes, tuple);
        built = builder_replace(&builder, edit, narrow->index);
    }
    return built;
}

// Each group gets the tuple of temporaries that has been free for longest.
static bool emit_groups(Rewriter *rewriter, const MergePlan *plan, bool loads_late) {
    const Arch *arch = rewriter->kernel->arch;
    unsigned first = first_temporary(rewriter), end = arch->max_registers - arch->reserved_registers;
    unsigned tuples = MIN((end - MIN(first, end)) / TUPLE, (unsigned)MAX_TUPLES);
    int32_t free_from[MAX_TUPLES] = {0};
    Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
    VEC_EACH (group, &plan->groups) {
        const NarrowAccess *leader = group->members[0].narrow;
        unsigned oldest = 0;
        for (unsigned i = 1; i < tuples; i++)
            oldest = free_from[i] < free_from[oldest] ? i : oldest;
        unsigned tuple = first + TUPLE * oldest;
        if (!tuples || free_from[oldest] > leader->index ||
            !(leader->access.is_store ? emit_stores(&edit, group, tuple)
                                      : emit_loads(&edit, group, loads_late ? group->latest_site : 0, tuple)))
            return false;
        free_from[oldest] = group->members[group->count - 1].narrow->index + 1;
    }
    return commit(rewriter, &edit);
}

static void append_code(Instructions *code, const Instructions *part) {
    int32_t start = (int32_t)code->count;
    VEC_EACH (instruction, part) {
        code->items[code->count] = *instruction;
        code->items[code->count++].target += instruction->target == NO_TARGET ? 0 : start;
    }
}

// The code becomes: a test of the parameters, the merged code, the old code. On entry no register is in use.
static bool add_fallback(Rewriter *rewriter, const Kernel *old, const Assumption *assumptions, size_t count) {
    enum { MISALIGNMENT = 0, POINTER = 2, IS_MISALIGNED = 0 };
    Kernel *kernel = rewriter->kernel;
    Builder test = builder_begin(rewriter->scratch, kernel->arch, NULL);
    for (size_t i = 0; i < count; i++) {
        unsigned reg = i ? POINTER : MISALIGNMENT;
        build_move(&test, reg, from_bank(0, bank_offset_of(assumptions[i].word)));
        build_and(&test, reg, reg, assumptions[i].bytes - 1);
        if (i)
            build_add(&test, MISALIGNMENT, MISALIGNMENT, from_register(POINTER));
    }
    build_test_bits(&test, IS_MISALIGNED, MISALIGNMENT, MAX_ASSUMPTIONS * WIDEST_ACCESS - 1, POINTER);
    build_branch(&test, IS_MISALIGNED);
    if (test.failed)
        return false;
    VEC_EACH (instruction, &test.code) {
        own_parts(instruction, NEW_RAW(kernel->arena, Parts, 1));
        instruction->origin = NO_ORIGIN;
        instruction->marks = INSTRUCTION_EDITED;
        instruction->control = CONTROL_NONE;
    }
    size_t fallback = test.code.count + kernel->code.count, total = fallback + old->code.count;
    test.code.items[test.code.count - 1].target = (int32_t)fallback;
    Instructions code = {NEW_RAW(kernel->arena, Instruction, total), 0, total};
    append_code(&code, &test.code);
    append_code(&code, &kernel->code);
    append_code(&code, &old->code);
    kernel->code = code;
    VEC_EACH (place, &kernel->places)
        place->index += place == kernel->places.items ? 0 : (int32_t)test.code.count;
    kernel->places.items[kernel->places.count - 1].index = (int32_t)total;
    forget_analysis(rewriter);
    return true;
}

static const char *obstacle_to_doubling(const Kernel *kernel, const MergePlan *plan) {
    const Instruction *last = &kernel->code.items[kernel->code.count - 1];
    bool has_calls = !kernel->function->is_kernel || kernel->jump_tables.count || !ends_block(last) ||
                     is_conditional(last);
    VEC_EACH (instruction, &kernel->code)
        has_calls |= instruction->opcode == OP_RET || transfer_of(instruction) == TRANSFER_EXTERNAL_CALL;
    if (has_calls)
        return "their alignment is not proved, and code with calls or jump tables gets no second copy";
    if (kernel->code.count > MAX_DOUBLED_INSTRUCTIONS || plan->assumptions.count > MAX_ASSUMPTIONS)
        return "their alignment is not proved, and the kernel is too large for a second copy";
    return NULL;
}

// Later loads and narrower accesses need fewer registers at once.
static void apply_merges(Rewriter *rewriter, bool may_assume, Finding *finding) {
    static const struct {
        unsigned widest;
        bool loads_late;
    } attempts[] = {{16, false}, {16, true}, {8, true}, {4, true}};
    Kernel old = snapshot(rewriter);
    finding->outcome = "wide accesses would need more registers than the occupancy allows";
    for (size_t attempt = 0; attempt < COUNT_OF(attempts) && analyse(rewriter); attempt++) {
        AccessList list;
        access_list_build(rewriter->analysis, &list);
        MergePlan plan = plan_merges(&list, attempts[attempt].widest, may_assume);
        size_t count = plan.assumptions.count;
        if (!plan.groups.count || count > MAX_ASSUMPTIONS)
            return;
        const Assumption *assumptions =
            arena_copy(rewriter->arena, plan.assumptions.items, count * sizeof *assumptions);
        bool fits = emit_groups(rewriter, &plan, attempts[attempt].loads_late) &&
                    settle(rewriter, rewriter->register_budget);
        finding->declined =
            fits && !is_forced(rewriter, PASS_MERGE) &&
            count_instructions(rewriter->kernel) >= count_instructions(&old) + (ACCESS_COST - 1) * plan.saved;
        if (fits && !finding->declined)
            gather_loads(rewriter);
        finding->fixed =
            fits && !finding->declined && (!count || add_fallback(rewriter, &old, assumptions, count));
        if (finding->fixed) {
            finding->outcome = arena_printf(rewriter->arena, "merged them, %zu fewer, %s", plan.saved,
                                            count ? "behind a test of the pointers' alignment"
                                                  : "as their alignment is proved");
            return;
        }
        restore(rewriter, &old);
        if (finding->declined) {
            finding->outcome = "packing the pieces would cost as much as merging saves";
            return;
        }
    }
}

static bool doubling_pays(const AccessList *list, const MergePlan *proven, const MergePlan *assumed) {
    double saved = assumed->saved_weight - proven->saved_weight;
    return saved >= LEAST_SHARE_TO_DOUBLE * list->instruction_weight &&
           saved >= LEAST_ACCESS_SHARE_TO_DOUBLE * list->access_weight;
}

void pass_merge(Rewriter *rewriter) {
    if (!analyse(rewriter))
        return;
    AccessList list;
    access_list_build(rewriter->analysis, &list);
    MergePlan assumed = plan_merges(&list, WIDEST_ACCESS, true);
    if (!assumed.saved)
        return;
    MergePlan proven = plan_merges(&list, WIDEST_ACCESS, false);
    Finding *finding =
        add_finding(rewriter, PASS_MERGE, assumed.groups.items->members[0].narrow->index,
                    "neighbouring bytes are loaded or stored one piece at a time",
                    "copy whole values of an aligned type, such as float4 or an __align__(16) struct");
    finding->gain =
        ACCESS_COST * assumed.saved_weight / (list.instruction_weight + ACCESS_COST * assumed.saved_weight);
    bool forced = is_forced(rewriter, PASS_MERGE);
    const char *obstacle =
        assumed.assumptions.count ? obstacle_to_doubling(rewriter->kernel, &assumed) : NULL;
    bool doubles =
        assumed.assumptions.count && !obstacle && (forced || doubling_pays(&list, &proven, &assumed));
    if (!doubles &&
        !(proven.saved && (forced || proven.saved_weight >= LEAST_SHARE * list.instruction_weight))) {
        finding->declined = !obstacle || proven.saved;
        finding->outcome = obstacle ? obstacle : "merging them would save too little";
        return;
    }
    apply_merges(rewriter, doubles, finding);
}
