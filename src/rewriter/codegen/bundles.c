#include "rewriter/codegen/bundles.h"

enum { DEEPEST_LOOP = 4 };

static size_t position_after(const LiveRanges *ranges, int lane, uint32_t point) {
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = (low + high) / 2;
        const LiveRange *range = &ranges->items[middle];
        if (range->lane < lane || (range->lane == lane && range->to <= point))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const LiveRange *range_after(const Bundle *bundle, int lane, uint32_t point) {
    size_t position = position_after(&bundle->ranges, lane, point);
    return position < bundle->ranges.count && bundle->ranges.items[position].lane == lane
               ? &bundle->ranges.items[position]
               : NULL;
}

static bool interfere(const Bundle *bundle, const Bundle *other, int shift) {
    if (other->ranges.count > bundle->ranges.count)
        return interfere(other, bundle, -shift);
    VEC_EACH (range, &other->ranges)
        for (const LiveRange *own = range_after(bundle, range->lane + shift, range->from);
             own && own->from < range->to; own = range_after(bundle, own->lane, own->to))
            if (own->contents != range->contents)
                return true;
    return false;
}

// Moduli are powers of two.
static int remainder_of(int number, int modulus) {
    return (int)((unsigned)number % (unsigned)modulus);
}

static int shifted_base(int base, int shift) {
    return base == NO_BASE ? NO_BASE : base - shift;
}

// Adds the other's demands on the base to the bundle's. False if they contradict each other.
static bool join_placement(Bundle *bundle, const Bundle *other, int shift) {
    int fixed = shifted_base(other->fixed, shift),
        residue = remainder_of(other->residue - shift, other->modulus);
    bool agree = !remainder_of(residue - bundle->residue, MIN(bundle->modulus, other->modulus)) &&
                 (fixed == NO_BASE || bundle->fixed == NO_BASE || fixed == bundle->fixed);
    if (other->modulus > bundle->modulus) {
        bundle->modulus = other->modulus;
        bundle->residue = residue;
    }
    bundle->fixed = fixed == NO_BASE ? bundle->fixed : fixed;
    bundle->low = MIN(bundle->low, other->low + shift);
    bundle->high = MAX(bundle->high, other->high + shift);
    return agree && bundle->high - bundle->low < MAX_LANES &&
           (bundle->fixed == NO_BASE || remainder_of(bundle->fixed, bundle->modulus) == bundle->residue);
}

bool can_merge(const Bundle *bundle, const Bundle *other, int shift) {
    Bundle trial = *bundle;
    return bundle->file == other->file && join_placement(&trial, other, shift) &&
           !interfere(bundle, other, shift);
}

static bool comes_before(const LiveRange *a, const LiveRange *b) {
    return a->lane != b->lane ? a->lane < b->lane : a->from < b->from;
}

// From the back, as a chain of values grows at its end. Ranges that overlap then become one.
static void merge_ranges(Arena *arena, LiveRanges *ranges, const LiveRanges *added, int shift) {
    VEC_RESERVE(arena, ranges, added->count);
    LiveRange *items = ranges->items;
    size_t own = ranges->count, end = own + added->count;
    for (size_t rest = added->count; rest;) {
        LiveRange range = added->items[rest - 1];
        range.lane += shift;
        bool takes_own = own && comes_before(&range, &items[own - 1]);
        items[own + rest - 1] = takes_own ? items[own - 1] : range;
        own -= takes_own;
        rest -= !takes_own;
    }
    ranges->count = own;
    for (const LiveRange *range = items + own; range < items + end; range++) {
        LiveRange *last = ranges->count ? &items[ranges->count - 1] : NULL;
        if (last && last->lane == range->lane && last->to > range->from)
            last->to = MAX(last->to, range->to);
        else
            items[ranges->count++] = *range;
    }
}

Bundle *merge_bundles(Arena *arena, Bundle *bundle, Bundle *other, int shift) {
    if (other->member_count > bundle->member_count)
        return merge_bundles(arena, other, bundle, -shift);
    join_placement(bundle, other, shift);
    merge_ranges(arena, &bundle->ranges, &other->ranges, shift);
    if (other->hint != NO_BASE && (bundle->hint == NO_BASE || other->frequency > bundle->frequency))
        bundle->hint = other->hint - shift;
    bundle->member_count += other->member_count;
    bundle->accesses += other->accesses;
    bundle->frequency += other->frequency;
    while (other->members) {
        Member *member = other->members;
        other->members = member->next;
        *member = (Member){member->value, bundle, member->lane + shift, bundle->members};
        bundle->members = member;
    }
    return bundle;
}

static void add_bundle(Bundles *bundles, Value *value) {
    Bundle *bundle = NEW_RAW(bundles->arena, Bundle, 1);
    Member *member = &bundles->members[value->id];
    *member = (Member){value, .bundle = bundle};
    *bundle = (Bundle){
        value->file,     member,           bundles->intervals.ranges[value->id],
        .modulus = 1,    .fixed = NO_BASE, .hint = value->hint == NO_LOCATION ? NO_BASE : value->hint,
        .base = NO_BASE, .member_count = 1};
    if (value->def->op != IR_PHI) {
        bundle->accesses++;
        bundle->frequency += block_frequency(value->def->block);
    }
    EACH_USE (use, value)
        if (use->user->op != IR_PHI && use->role != ARG_OLD) {
            bundle->accesses++;
            bundle->frequency += block_frequency(use->user->block);
        }
    VEC_PUSH(bundles->arena, &bundles->all, bundle);
}

// What the operand asks of the place of its first register. A tuple keeps the alignment of its encoding.
static Bundle placement_of(const Inst *inst, const Reference *reference) {
    Bundle placement = {.modulus = 1,
                        .fixed =
                            reference->fixed == NO_LOCATION ? NO_BASE : reference->fixed - reference->part};
    if (reference->group < MAX_OPERANDS && reference->value->file == FILE_GENERAL) {
        const Operand *operand = &inst->machine->operands[reference->group];
        placement.high = MAX(operand->width, 1) - 1;
        placement.modulus = operand->width > 2 ? 4 : MAX(operand->width, 1);
        placement.residue = operand->reg % placement.modulus;
    }
    return placement;
}

static bool place_operand(Bundles *bundles, const Inst *inst, const Reference *reference) {
    const Member *member = &bundles->members[reference->value->id];
    Bundle placement = placement_of(inst, reference), trial = *member->bundle;
    if (!join_placement(&trial, &placement, member->lane - reference->part))
        return false;
    *member->bundle = trial;
    return true;
}

static bool join_operands(Bundles *bundles, const Reference *anchor, const Reference *reference) {
    const Member *first = &bundles->members[anchor->value->id],
                 *second = &bundles->members[reference->value->id];
    int shift = first->lane - anchor->part + reference->part - second->lane;
    if (first->bundle == second->bundle)
        return !shift;
    if (!can_merge(first->bundle, second->bundle, shift))
        return false;
    merge_bundles(bundles->arena, first->bundle, second->bundle, shift);
    return true;
}

void list_all_references(Arena *arena, Inst *inst, References *list) {
    if (inst->op != IR_PHI) {
        list_references(arena, inst, list);
        return;
    }
    list->count = 0;
    if (!is_allocated(inst->results[0]))
        return;
    VEC_PUSH(arena, list, (Reference){inst->results[0], .group = MAX_OPERANDS, .fixed = NO_LOCATION});
    // A loop's own edges are the later ones, and run more often.
    for (Arg *arg = inst->args + inst->arg_count; arg-- > inst->args;)
        if (!is_undefined(arg->value))
            VEC_PUSH(arena, list, (Reference){arg->value, arg, .group = MAX_OPERANDS, .fixed = NO_LOCATION});
}

static void constrain(Bundles *bundles, Inst *inst, References *list) {
    list_all_references(bundles->arena, inst, list);
    const Reference *anchor = NULL;
    VEC_EACH (reference, list) {
        anchor = anchor && anchor->group == reference->group ? anchor : NULL;
        bool fits =
            (!anchor || join_operands(bundles, anchor, reference)) && place_operand(bundles, inst, reference);
        if (!fits)
            VEC_PUSH(bundles->arena, &bundles->conflicts, (Conflict){inst, *reference});
        else if (!anchor)
            anchor = reference;
    }
}

Bundles build_bundles(Arena *arena, Function *function) {
    Bundles bundles = {arena, function, find_intervals(arena, function),
                       .members = NEW(arena, Member, function->value_count)};
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            EACH_RESULT (result, inst)
                if (is_allocated(result))
                    add_bundle(&bundles, result);
    References list = {0};
    for (unsigned depth = DEEPEST_LOOP + 1; depth-- > 0;)
        EACH_BLOCK_OF (block, function->blocks)
            if (block->reachable && MIN(block->loop_depth, (unsigned)DEEPEST_LOOP) == depth)
                EACH_INST (inst, block)
                    constrain(&bundles, inst, &list);
    size_t kept = 0;
    VEC_EACH (bundle, &bundles.all)
        if ((*bundle)->members)
            bundles.all.items[kept++] = *bundle;
    bundles.all.count = kept;
    return bundles;
}
