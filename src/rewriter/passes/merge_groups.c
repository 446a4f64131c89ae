#include "rewriter/passes/merge_groups.h"

#include <stdlib.h>

#include "rewriter/analysis/pitches.h"

// Fewer do not pay for a test of distance.
enum { LEAST_TESTED_MEMBERS = 4 };

typedef struct {
    Residue proven, assumed; // of its address
    const Value *parameter;  // that `assumed` rests on
    size_t place;            // the access in whose place it will run
    bool is_grouped;
} AccessState;

typedef struct {
    const AccessList *list;
    const Access *accesses;
    MergeOptions options;
    AccessState *states;
    Pitches *pitches; // while it is being found out which of them the plan needs
    MergePlan plan;
} Planner;

// By value: whether the code masks it. It then has a path of its own for misaligned pointers.
static bool *find_masked_values(Arena *arena, const Function *function) {
    bool *is_masked = NEW(arena, bool, function->value_count);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            for (unsigned i = 0; inst->op == IR_LOGIC && i < inst->input_count; i++)
                is_masked[source_of(inst->args[i].value)->id] = true;
    return is_masked;
}

static bool masks_a_pointer(const Function *function, const bool *is_masked) {
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            EACH_INPUT (input, inst)
                if (is_masked[input->value->id] && may_be_pointer_parameter(function, input->value))
                    return true;
    return false;
}

// `pitched` is what the assumed parameters give, for ASSUME_PITCHES.
static AccessState *prepare_states(const AccessList *list, Trust trust, const Alignments *pitched) {
    const bool *is_masked = trust ? find_masked_values(list->arena, list->function) : NULL;
    bool has_own_paths = pitched && !list->aligned_paths && masks_a_pointer(list->function, is_masked);
    AccessState *states = NEW(list->arena, AccessState, list->accesses.count);
    for (size_t i = 0; i < list->accesses.count; i++) {
        const Inst *inst = list->accesses.items[i].inst;
        Residue address = address_residue(list->alignments, inst),
                proven = proven_residue(list->alignments, inst), assumed = proven;
        if (pitched && !has_own_paths && (!list->aligned_paths || list->aligned_paths[inst->block->id]))
            assumed = proven_residue(pitched, inst);
        else if (trust == ASSUME_POINTERS && may_be_pointer_parameter(list->function, address.root) &&
                 !is_masked[address.root->id])
            assumed = (Residue){NULL, address.bits, address.offset};
        bool assumes = inst->memory.space <= SPACE_GLOBAL && assumed.bits > proven.bits &&
                       (assumed.offset & low_mask(proven.bits)) == proven.offset;
        states[i] = (AccessState){proven, assumes ? assumed : proven, address.root, i, false};
    }
    return states;
}

static void rely_on(Planner *planner, size_t access, unsigned bytes) {
    const AccessState *state = &planner->states[access];
    if (bytes <= 1U << state->proven.bits)
        return;
    if (planner->pitches)
        require_alignment(planner->pitches, planner->accesses[access].inst, (unsigned)__builtin_ctz(bytes));
    if (planner->options.trust == ASSUME_PITCHES)
        return;
    VEC_EACH (pointer, &planner->plan.pointers)
        if (pointer->offset == state->parameter->bank_offset) {
            pointer->bytes = MAX(pointer->bytes, bytes);
            return;
        }
    VEC_PUSH(planner->list->arena, &planner->plan.pointers,
             (AlignedPointer){state->parameter->bank_offset, bytes});
}

static bool overlap(unsigned a, unsigned a_bytes, unsigned b, unsigned b_bytes) {
    return a < b + b_bytes && b < a + a_bytes;
}

// With `commits`, it records the alignment that an answer of true rests on. `become_one` says that the two
// will be parts of one wide access.
static bool may_swap(Planner *planner, size_t first, size_t second, bool become_one, bool commits) {
    const Inst *a = planner->accesses[first].inst, *b = planner->accesses[second].inst;
    const Memory *x = &a->memory, *y = &b->memory;
    if (x->is_read_only || y->is_read_only ||
        (x->space != y->space && x->space != SPACE_GENERIC && y->space != SPACE_GENERIC))
        return true;
    // A volatile access to shared memory looks like any other, so those keep their order.
    if ((x->space == SPACE_SHARED || y->space == SPACE_SHARED) && !become_one)
        return false;
    if (a->op == IR_LOAD && b->op == IR_LOAD)
        return true;
    // Accesses at different places within aligned units are apart, whichever units those are. Unlike a
    // comparison of offsets, this also holds between lanes, whose __syncwarp may leave no instruction.
    Residue p = planner->states[first].assumed, q = planner->states[second].assumed;
    for (unsigned unit = 2 * MAX(x->bytes, y->bytes); unit <= 1U << MIN(p.bits, q.bits); unit *= 2)
        if (!overlap(p.offset % unit, x->bytes, q.offset % unit, y->bytes)) {
            if (commits) {
                rely_on(planner, first, unit);
                rely_on(planner, second, unit);
            }
            return true;
        }
    return false;
}

// A group in the making.
typedef struct {
    Group group;
    size_t places[WIDEST_ACCESS]; // of its members in the list
    uint32_t covered;             // a bit for each byte
    bool may_test;                // its distance from what it passes
} Candidate;

static bool is_member(const Candidate *candidate, size_t access) {
    for (unsigned i = 0; i < candidate->group.count; i++)
        if (candidate->places[i] == access)
            return true;
    return false;
}

static bool may_pass(Planner *planner, Candidate *candidate, size_t member, size_t other, bool commits) {
    return may_swap(planner, member, other, is_member(candidate, other), commits) ||
           (candidate->may_test &&
            planner->accesses[other].inst->block == planner->accesses[member].inst->block &&
            add_obstacle(planner->list->function, &candidate->group.obstacles, planner->accesses[member].inst,
                         planner->accesses[other].inst));
}

static bool may_hoist(Planner *planner, Candidate *candidate, size_t load, bool commits) {
    const Access *accesses = planner->accesses;
    // Between blocks, a shared access may be a wait for another warp to write what the load reads.
    bool may_be_awaited = accesses[load].inst->block != accesses[candidate->group.first].inst->block &&
                          !accesses[load].inst->memory.is_read_only;
    for (size_t other = candidate->group.first + 1; other < load; other++)
        if ((may_be_awaited && accesses[other].inst->memory.space == SPACE_SHARED) ||
            !may_pass(planner, candidate, load, other, commits))
            return false;
    return true;
}

// Loads were planned first, and some of those that come after the last member now run before it.
static bool may_sink(Planner *planner, Candidate *candidate, size_t store, bool commits) {
    size_t last = candidate->places[candidate->group.count - 1];
    for (size_t other = store + 1; other < MIN(last + MERGE_WINDOW, planner->list->accesses.count); other++)
        if (planner->states[other].place < last && !may_pass(planner, candidate, store, other, commits))
            return false;
    return true;
}

static bool is_in_one_block(const Group *group) {
    return group->members[0].inst->block == group->members[group->count - 1].inst->block;
}

// It also finds the obstacles, and the first member that needs their test.
static bool may_move(Planner *planner, Candidate *candidate, bool commits) {
    Group *group = &candidate->group;
    bool stores = group->members[0].inst->op == IR_STORE;
    group->obstacles.count = group->first_tested = 0;
    for (unsigned i = 0; i < group->count; i++) {
        if (!(stores ? may_sink : may_hoist)(planner, candidate, candidate->places[i], commits))
            return false;
        group->first_tested += !stores && !group->obstacles.count;
    }
    return !group->obstacles.count ||
           (group->count >= LEAST_TESTED_MEMBERS && is_in_one_block(group) &&
            are_known_at(&group->obstacles, group->members[group->first_tested].inst,
                         planner->list->numbers));
}

static void collect_members(Planner *planner, Candidate *candidate) {
    Group *group = &candidate->group;
    const Access *leader = &planner->accesses[group->first];
    int64_t start = leader->offset - planner->states[group->first].assumed.offset % group->bytes;
    size_t end = MIN(group->first + MERGE_WINDOW, planner->list->accesses.count);
    for (size_t i = group->first; i < end && planner->accesses[i].run == leader->run; i++) {
        const Access *access = &planner->accesses[i];
        int64_t position = access->offset - start;
        unsigned bytes = access->inst->memory.bytes;
        if (planner->states[i].is_grouped || position < 0 || position + bytes > group->bytes ||
            position % bytes || !are_neighbours(leader, access))
            continue;
        uint32_t covers = (uint32_t)low_mask(bytes) << position;
        if (candidate->covered & covers ||
            (access->inst->op == IR_LOAD && !may_hoist(planner, candidate, i, false)))
            continue;
        candidate->covered |= covers;
        candidate->places[group->count] = i;
        group->members[group->count++] = (Member){access->inst, (unsigned)position};
    }
}

// Loads can wait for a later member unless a store or a shared access comes between.
static unsigned find_last_site(const Planner *planner, const Candidate *candidate) {
    for (unsigned site = 0; site + 1 < candidate->group.count; site++)
        for (size_t other = candidate->places[site]; other < candidate->places[site + 1]; other++) {
            const Inst *inst = planner->accesses[other].inst;
            if (inst->op == IR_STORE || inst->memory.space == SPACE_SHARED)
                return site;
        }
    return candidate->group.count - 1;
}

// A global load may have holes, as it costs no more sectors than its parts. They must lie between bytes that
// are read, since a buffer may start or end at any of those.
static bool covers_enough(const Inst *access, uint32_t covered, unsigned bytes) {
    unsigned count = (unsigned)__builtin_popcount(covered);
    if (access->op == IR_STORE || access->memory.space == SPACE_SHARED)
        return count == bytes;
    return 2 * count > bytes && covered & 1 && covered >> (bytes - 1);
}

static bool try_group(Planner *planner, size_t first, unsigned bytes, bool may_test) {
    const Inst *leader = planner->accesses[first].inst;
    Candidate candidate = {.group = {.bytes = bytes, .first = first}, .may_test = may_test};
    Group *group = &candidate.group;
    collect_members(planner, &candidate);
    if (group->count < 2 || group->members[0].inst != leader ||
        !covers_enough(leader, candidate.covered, bytes) || !may_move(planner, &candidate, false))
        return false;
    may_move(planner, &candidate, true);
    rely_on(planner, first, bytes);
    group->last_site =
        group->obstacles.count || !is_in_one_block(group) ? 0 : find_last_site(planner, &candidate);
    for (unsigned i = 0; i < group->count; i++) {
        AccessState *state = &planner->states[candidate.places[i]];
        state->is_grouped = true;
        state->place = leader->op == IR_STORE ? state->place : first;
    }
    planner->plan.saved += group->count - 1;
    planner->plan.saved_weight += (group->count - 1) * block_frequency(leader->block);
    VEC_PUSH(planner->list->arena, &planner->plan.groups, *group);
    return true;
}

// A tested store is in the code twice. Before a fence, the validator could not tell that from a store that
// has crossed it.
static bool may_test_distance(const Planner *planner, const Inst *access) {
    const Inst *fence = planner->list->last_fence;
    const uint32_t *numbers = planner->list->numbers;
    return planner->options.tests_distances &&
           (access->op == IR_LOAD || !fence || fence->block->id < access->block->id ||
            (fence->block == access->block && numbers[fence->id] < numbers[access->id]));
}

static void plan_groups(Planner *planner, Op op) {
    for (size_t i = 0; i < planner->list->accesses.count; i++) {
        const Access *access = &planner->accesses[i];
        if (!access->may_merge || access->inst->op != op || planner->states[i].is_grouped)
            continue;
        unsigned bytes = MIN(planner->options.widest, 1U << planner->states[i].assumed.bits);
        while (bytes > access->inst->memory.bytes && !try_group(planner, i, bytes, false) &&
               !(may_test_distance(planner, access->inst) && try_group(planner, i, bytes, true)))
            bytes /= 2;
    }
}

static int by_first_member(const void *a, const void *b) {
    return ((const Group *)a)->first < ((const Group *)b)->first ? -1 : a != b;
}

static MergePlan make_plan(const AccessList *list, MergeOptions options, const Alignments *pitched,
                           Pitches *pitches) {
    Planner planner = {list, list->accesses.items, options, prepare_states(list, options.trust, pitched),
                       .pitches = pitches};
    plan_groups(&planner, IR_LOAD);
    plan_groups(&planner, IR_STORE);
    if (planner.plan.groups.count)
        qsort(planner.plan.groups.items, planner.plan.groups.count, sizeof(Group), by_first_member);
    return planner.plan;
}

MergePlan plan_merges(const AccessList *list, MergeOptions options) {
    if (!list->alignments)
        return (MergePlan){0};
    if (options.trust != ASSUME_PITCHES)
        return make_plan(list, options, NULL, NULL);
    // A draft shows which parameters matter. The plan then rests on those alone.
    Pitches *pitches = find_pitches(list->arena, list->function, list->alignments);
    make_plan(list, options, best_alignments(pitches), pitches);
    AlignedWords words = required_words(pitches);
    MergePlan plan = make_plan(
        list, options, words.count ? assume_alignments(list->arena, list->alignments, words) : NULL, NULL);
    plan.pointers = words;
    return plan;
}
