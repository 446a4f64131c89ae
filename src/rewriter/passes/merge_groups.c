#include "rewriter/passes/merge_groups.h"

#include <stdlib.h>

// Members of a group lie within this many accesses, which keeps the search linear.
enum { WINDOW = 48 };

static bool same_base(const NarrowAccess *a, const NarrowAccess *b) {
    return a->access.space == b->access.space && !memcmp(&a->base, &b->base, sizeof a->base);
}

static bool are_neighbours(const Analysis *analysis, const NarrowAccess *a, const NarrowAccess *b) {
    const Instruction *code = analysis->kernel->code.items;
    return a->may_merge && b->may_merge && llabs(a->offset - b->offset) < WIDEST_ACCESS &&
           a->guard == b->guard && same_base(a, b) && differ_in_size_only(&code[a->index], &code[b->index]);
}

static void add_access(AccessList *list, int32_t index, const MemoryAccess *access, uint32_t run) {
    const Analysis *analysis = list->analysis;
    const Instruction *instruction = &analysis->kernel->code.items[index];
    NarrowAccess narrow = {
        .index = index, .access = *access, .run = run, .guard = instruction->guard_negated};
    narrow.base = split_address(analysis, index, access, &narrow.offset);
    if (instruction->guard != PT)
        narrow.guard += 2 * reads_of(&analysis->values, index)->value;
    narrow.may_merge = access->space <= SPACE_SHARED && access->bytes < WIDEST_ACCESS &&
                       !(instruction->marks & INSTRUCTION_PINNED) &&
                       !(instruction->guard == PT && instruction->guard_negated) &&
                       (access->is_store || instruction->operands[access->data].reg != RZ);
    for (size_t i = list->accesses.count; !list->has_neighbours && i-- > 0 &&
                                          list->accesses.items[i].run == run &&
                                          list->accesses.count - i <= WINDOW;)
        list->has_neighbours = are_neighbours(analysis, &list->accesses.items[i], &narrow);
    list->access_weight +=
        access->space == SPACE_SHARED ? 0 : loop_frequency(block_at(&analysis->cfg, index));
    VEC_PUSH(analysis->arena, &list->accesses, narrow);
}

static Indices find_impure(const Analysis *analysis) {
    const Instruction *code = analysis->kernel->code.items;
    int32_t *found = NEW_RAW(analysis->arena, int32_t, analysis->kernel->code.count);
    size_t count = 0;
    for (int32_t index = 0, end = (int32_t)analysis->kernel->code.count; index < end; index++) {
        found[count] = index;
        count += !is_pure(&code[index]);
    }
    return (Indices){found, count, count};
}

void access_list_build(const Analysis *analysis, AccessList *list) {
    *list = (AccessList){.analysis = analysis, .instruction_weight = instructions_run(&analysis->cfg)};
    Indices impure = find_impure(analysis);
    AlignedAccesses aligned = {0};
    uint32_t fences = 0;
    VEC_EACH (index, &impure) {
        const Instruction *instruction = &analysis->kernel->code.items[*index];
        MemoryAccess access;
        bool is_access = describe_access(instruction, &access);
        if (is_access && shows_alignment(instruction, &access))
            VEC_PUSH(analysis->arena, &aligned,
                     (AlignedAccess){*index, (uint8_t)access.address, (uint8_t)access.bytes});
        if (!is_access || !access.is_weak || instruction->marks & INSTRUCTION_RELOCATED)
            fences += !is_transparent_to_memory(analysis->kernel->arch, instruction);
        else if (is_reachable(&analysis->cfg, *index))
            add_access(list, *index, &access, fences + (uint32_t)analysis->cfg.block_of[*index]);
    }
    if (list->has_neighbours)
        alignments_build(analysis, &impure, &aligned, &list->alignments);
}

typedef struct {
    Residue proven, assumed; // of its address
    ValueId parameter;       // that `assumed` rests on
    size_t place;            // the access in whose place it will run
    bool grouped;
} AccessState;

typedef struct {
    const AccessList *list;
    const NarrowAccess *accesses;
    AccessState *states;
    MergePlan plan;
} Planner;

// A bit for each word of bank 0 that the code masks. It then has a path of its own for misaligned pointers.
static uint8_t *find_tested_words(const Analysis *analysis) {
    uint8_t *tested = NEW(analysis->arena, uint8_t, BANK_WORDS / 8);
    for (size_t index = 0; index < analysis->kernel->code.count; index++) {
        const Operation *operation = analysis->operations[index];
        for (unsigned i = 0; operation->kind == OPERATION_LOGIC && i < operation->input_count; i++) {
            ValueId word = copied_value(analysis, operation->inputs[i].value);
            if (is_bank_word(word) && bank_of(word) == 0)
                tested[word % BANK_WORDS / 8] |= 1 << word % 8;
        }
    }
    return tested;
}

static bool is_untested_pointer(const Analysis *analysis, ValueId word, const uint8_t **tested) {
    uint32_t offset = bank_offset_of(word);
    if (!is_bank_word(word) || bank_of(word) != 0 || offset < analysis->kernel->function->parameter_base ||
        offset % 8)
        return false;
    *tested = *tested ? *tested : find_tested_words(analysis);
    return !((*tested)[word % BANK_WORDS / 8] >> word % 8 & 1);
}

static AccessState *prepare_states(const AccessList *list, bool may_assume) {
    const Analysis *analysis = list->analysis;
    const uint8_t *tested = NULL;
    AccessState *states = NEW(analysis->arena, AccessState, list->accesses.count);
    for (size_t i = 0; i < list->accesses.count; i++) {
        const NarrowAccess *narrow = &list->accesses.items[i];
        Residue residue = address_residue(&list->alignments, narrow->index, narrow->access.address);
        Residue proven = proven_residue(&list->alignments, narrow->index, residue);
        bool is_pointer = may_assume && narrow->access.space <= SPACE_GLOBAL &&
                          is_untested_pointer(analysis, residue.root, &tested);
        bool agrees = (residue.offset & low_mask(proven.bits)) == proven.offset;
        states[i] =
            (AccessState){proven, is_pointer && agrees ? (Residue){0, residue.bits, residue.offset} : proven,
                          residue.root, i, false};
    }
    return states;
}

static void rely_on(Planner *planner, size_t access, unsigned bytes) {
    const AccessState *state = &planner->states[access];
    if (bytes <= 1U << state->proven.bits)
        return;
    VEC_EACH (assumption, &planner->plan.assumptions)
        if (assumption->word == state->parameter) {
            assumption->bytes = MAX(assumption->bytes, bytes);
            return;
        }
    VEC_PUSH(planner->list->analysis->arena, &planner->plan.assumptions,
             (Assumption){state->parameter, bytes});
}

static bool overlap(int64_t a, unsigned a_bytes, int64_t b, unsigned b_bytes) {
    return a < b + b_bytes && b < a + a_bytes;
}

// With `commits`, it records the alignment that an answer of true rests on. `become_one` says that the two
// will be parts of one wide access.
static bool may_swap(Planner *planner, size_t first, size_t second, bool become_one, bool commits) {
    const NarrowAccess *a = &planner->accesses[first], *b = &planner->accesses[second];
    const MemoryAccess *x = &a->access, *y = &b->access;
    if (x->is_read_only || y->is_read_only ||
        (x->space != y->space && x->space != SPACE_GENERIC && y->space != SPACE_GENERIC))
        return true;
    // A volatile access to shared memory looks like any other, so those keep their order.
    if ((x->space == SPACE_SHARED || y->space == SPACE_SHARED) && !become_one)
        return false;
    if (!x->is_store && !y->is_store)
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

static bool is_member(const Planner *planner, const Group *group, size_t access) {
    for (unsigned i = 0; i < group->count; i++)
        if (group->members[i].narrow == &planner->accesses[access])
            return true;
    return false;
}

static bool may_hoist(Planner *planner, const Group *group, size_t load, size_t to, bool commits) {
    for (size_t other = to + 1; other < load; other++)
        if (!may_swap(planner, other, load, is_member(planner, group, other), commits))
            return false;
    return true;
}

// Loads were planned first, and some of those that come after `to` now run before it.
static bool may_sink(Planner *planner, const Group *group, size_t store, size_t to, bool commits) {
    for (size_t other = store + 1; other < MIN(to + WINDOW, planner->list->accesses.count); other++)
        if (planner->states[other].place < to &&
            !may_swap(planner, store, other, is_member(planner, group, other), commits))
            return false;
    return true;
}

static size_t member_number(const Planner *planner, const Group *group, unsigned member) {
    return (size_t)(group->members[member].narrow - planner->accesses);
}

static bool may_move(Planner *planner, const Group *group, bool commits) {
    size_t first = member_number(planner, group, 0), last = member_number(planner, group, group->count - 1);
    for (unsigned i = 0; i < group->count; i++) {
        size_t member = member_number(planner, group, i);
        if (!(planner->accesses[first].access.is_store ? may_sink(planner, group, member, last, commits)
                                                       : may_hoist(planner, group, member, first, commits)))
            return false;
    }
    return true;
}

// Returns a mask of the bytes that the members cover.
static uint32_t collect_members(Planner *planner, size_t first, Group *group) {
    const NarrowAccess *leader = &planner->accesses[first];
    int64_t start = leader->offset - planner->states[first].assumed.offset % group->bytes;
    uint32_t covered = 0;
    for (size_t i = first;
         i < MIN(first + WINDOW, planner->list->accesses.count) && planner->accesses[i].run == leader->run;
         i++) {
        const NarrowAccess *narrow = &planner->accesses[i];
        int64_t position = narrow->offset - start;
        if (planner->states[i].grouped || position < 0 || position + narrow->access.bytes > group->bytes ||
            position % narrow->access.bytes || !are_neighbours(planner->list->analysis, leader, narrow))
            continue;
        uint32_t bytes = (uint32_t)low_mask(narrow->access.bytes) << position;
        if (covered & bytes || (!narrow->access.is_store && !may_hoist(planner, group, i, first, false)))
            continue;
        covered |= bytes;
        group->members[group->count].narrow = narrow;
        group->members[group->count++].position = (unsigned)position;
    }
    return covered;
}

static bool touches(const Instruction *instruction, const Operand *data) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    for (unsigned i = 0; i < accesses.read_count + accesses.write_count; i++) {
        LocationRange range =
            i < accesses.read_count ? accesses.reads[i] : accesses.writes[i - accesses.read_count];
        if (overlap(range.first, range.count, data->reg, data->width))
            return true;
    }
    return false;
}

// Loads can wait for a later member while nothing needs their registers, and no store comes between.
static unsigned find_latest_site(const Planner *planner, const Group *group) {
    const Instruction *code = planner->list->analysis->kernel->code.items;
    for (unsigned site = 1; site < group->count; site++) {
        const NarrowAccess *from = group->members[site - 1].narrow, *to = group->members[site].narrow;
        for (const NarrowAccess *other = from; other < to; other++)
            if (other->access.is_store || other->access.space == SPACE_SHARED)
                return site - 1;
        for (int32_t index = from->index + 1; index <= to->index; index++)
            for (unsigned i = 0; i < site; i++) {
                const NarrowAccess *waiting = group->members[i].narrow;
                if (touches(&code[index], &code[waiting->index].operands[waiting->access.data]))
                    return site - 1;
            }
    }
    return group->count - 1;
}

// A global load may have holes, as it costs no more sectors than its parts. They must lie between bytes that
// are read, since a buffer may start or end at any of those.
static bool covers_enough(const MemoryAccess *access, uint32_t covered, unsigned bytes) {
    unsigned count = (unsigned)__builtin_popcount(covered);
    if (access->is_store || access->space == SPACE_SHARED)
        return count == bytes;
    return 2 * count > bytes && covered & 1 && covered >> (bytes - 1);
}

static bool try_group(Planner *planner, size_t first, unsigned bytes) {
    const NarrowAccess *leader = &planner->accesses[first];
    Group group = {.bytes = bytes};
    uint32_t covered = collect_members(planner, first, &group);
    if (group.count < 2 || group.members[0].narrow != leader ||
        !covers_enough(&leader->access, covered, bytes) || !may_move(planner, &group, false))
        return false;
    may_move(planner, &group, true);
    rely_on(planner, first, bytes);
    group.latest_site = find_latest_site(planner, &group);
    for (unsigned i = 0; i < group.count; i++) {
        AccessState *state = &planner->states[member_number(planner, &group, i)];
        state->grouped = true;
        state->place = leader->access.is_store ? state->place : first;
    }
    planner->plan.saved += group.count - 1;
    planner->plan.saved_weight +=
        (group.count - 1) * loop_frequency(block_at(&planner->list->analysis->cfg, leader->index));
    VEC_PUSH(planner->list->analysis->arena, &planner->plan.groups, group);
    return true;
}

static int by_first_member(const void *first, const void *second) {
    return ((const Group *)first)->members[0].narrow->index -
           ((const Group *)second)->members[0].narrow->index;
}

MergePlan plan_merges(const AccessList *list, unsigned widest, bool may_assume) {
    if (!list->has_neighbours)
        return (MergePlan){0};
    Planner planner = {
        .list = list, .accesses = list->accesses.items, .states = prepare_states(list, may_assume)};
    for (int stores = 0; stores < 2; stores++)
        for (size_t i = 0; i < list->accesses.count; i++) {
            const NarrowAccess *narrow = &planner.accesses[i];
            if (!narrow->may_merge || narrow->access.is_store != stores || planner.states[i].grouped)
                continue;
            unsigned bytes = MIN(widest, 1U << planner.states[i].assumed.bits);
            while (bytes > narrow->access.bytes && !try_group(&planner, i, bytes))
                bytes /= 2;
        }
    if (planner.plan.groups.count)
        qsort(planner.plan.groups.items, planner.plan.groups.count, sizeof(Group), by_first_member);
    return planner.plan;
}
