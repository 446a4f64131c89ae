#include "rewriter/passes/merge.h"

#include "rewriter/passes/merge_gather.h"
#include "rewriter/passes/merge_groups.h"

enum { TUPLE = WIDEST_ACCESS / 4, MAX_TUPLES = 32, MAX_DOUBLED_INSTRUCTIONS = 2048 };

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

static const char *obstacle_to_doubling(const Rewriter *rewriter, const MergePlan *plan) {
    const char *obstacle = obstacle_to_versions(rewriter->kernel);
    if (rewriter->kernel->code.count > MAX_DOUBLED_INSTRUCTIONS ||
        plan->assumptions.count > MAX_ALIGNED_POINTERS)
        obstacle = "the kernel is too large for a second version";
    return obstacle ? arena_printf(rewriter->arena, "their alignment is not proved, and %s", obstacle) : NULL;
}

static double gain_of_plan(const AccessList *list, const MergePlan *plan) {
    double saved = ACCESS_COST * plan->saved_weight;
    double test = (double)(ALIGNMENT_TEST_LENGTH_PER_POINTER * plan->assumptions.count);
    // The test overlaps with the start of other warps, so it counts half.
    return MAX(saved - test / 2, 0.0) / (list->instruction_weight + saved);
}

static Assumptions with_alignments(Assumptions assumptions, const MergePlan *plan) {
    VEC_EACH (assumption, &plan->assumptions)
        assumptions.pointers[assumptions.pointer_count++] =
            (AlignedPointer){bank_offset_of(assumption->word), assumption->bytes};
    return assumptions;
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
        if (!plan.groups.count || count > MAX_ALIGNED_POINTERS)
            return;
        Assumptions assumptions = with_alignments(rewriter->assumptions, &plan);
        double gain = gain_of_plan(&list, &plan);
        bool fits = emit_groups(rewriter, &plan, attempts[attempt].loads_late) &&
                    settle(rewriter, rewriter->register_budget);
        finding->declined =
            fits && !is_forced(rewriter, PASS_MERGE) &&
            count_instructions(rewriter->kernel) >= count_instructions(&old) + (ACCESS_COST - 1) * plan.saved;
        if (fits && !finding->declined) {
            gather_loads(rewriter);
            rewriter->assumptions = assumptions;
            if (count && fixed_more_than_copies(rewriter->findings))
                rewriter->unmerged = arena_copy(rewriter->arena, &old, sizeof old);
            finding->fixed = true;
            finding->gain = gain;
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

static bool doubling_pays(const Rewriter *rewriter, const AccessList *list, const MergePlan *proven,
                          const MergePlan *assumed) {
    double saved = assumed->saved_weight - proven->saved_weight;
    return gain_of_plan(list, assumed) > gain_of_plan(list, proven) &&
           saved >= least_gain(rewriter, LEAST_SHARE_TO_DOUBLE) * list->instruction_weight &&
           saved >= least_gain(rewriter, LEAST_ACCESS_SHARE_TO_DOUBLE) * list->access_weight;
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
    finding->gain = gain_of_plan(&list, &assumed);
    bool forced = is_forced(rewriter, PASS_MERGE);
    const char *obstacle = assumed.assumptions.count ? obstacle_to_doubling(rewriter, &assumed) : NULL;
    bool doubles = assumed.assumptions.count && !obstacle &&
                   (forced || doubling_pays(rewriter, &list, &proven, &assumed));
    if (!doubles && !(proven.saved && (forced || proven.saved_weight >= least_gain(rewriter, LEAST_SHARE) *
                                                                            list.instruction_weight))) {
        finding->declined = !obstacle || proven.saved;
        finding->outcome = obstacle ? obstacle : "merging them would save too little";
        return;
    }
    apply_merges(rewriter, doubles, finding);
}
