// Round trips through the stack at fixed offsets: structs, spills, out-parameters. Needs the frame analysis.
//
// A word that only fixed offsets reach becomes a register, which forwards every store to every load, across
// blocks, calls and widths. Where no register is free, a load whose value is still in one takes it from
// there.
#include <stdlib.h>

#include "rewriter/analysis/liveness.h"
#include "rewriter/budget.h"
#include "rewriter/passes/passes.h"
#include "rewriter/passes/relocate.h"
#include "rewriter/target/occupancy.h"

enum { MAX_ATTEMPTS = 3 };

static bool forward_word(FrameEdit *change, const FrameAccess *load, unsigned part, unsigned to,
                         Builder *builder) {
    const Analysis *analysis = change->frame->analysis;
    unsigned bytes = MIN(load->memory.bytes, 4U);
    Contents held;
    if (!join_contents(load->contents + 4 * part, bytes, &held))
        return false;
    if (held.is_number) {
        build_move(builder, to,
                   from_immediate(load->memory.is_signed ? (uint32_t)sign_extend(held.number, 8 * bytes)
                                                         : held.number));
        return true;
    }
    unsigned from = to;
    if (is_bank_word(held.value)) {
        build_move(builder, to, from_bank(bank_of(held.value), bank_offset_of(held.value)));
    } else {
        from = value_of(analysis, held.value)->location;
        if (!is_register(from) || value_before(&analysis->values, load->index, from) != held.value)
            return false;
    }
    build_extract(builder, to, from, 8 * held.byte, 8 * bytes, load->memory.is_signed);
    return true;
}

static bool forward_load(FrameEdit *change, const FrameAccess *load) {
    Builder builder = builder_for_access(change, load);
    unsigned words = words_of(load), first = change->next_temporary;
    // Through temporaries, since one word's source may be another's destination.
    for (unsigned part = 0; part < words; part++)
        if (!forward_word(change, load, part, words > 1 ? first + part : data_register(change, load, 0),
                          &builder))
            return false;
    for (unsigned part = 0; words > 1 && part < words; part++)
        build_move(&builder, data_register(change, load, part), from_register(first + part));
    return builder_replace(&builder, &change->edit, load->index);
}

static void forward_stores(Rewriter *rewriter, Frame *frame) {
    find_frame_contents(frame);
    Kernel saved = snapshot(rewriter);
    FrameEdit change = frame_edit_begin(rewriter, frame);
    change.failed = false; // it needs none of the scratch registers
    VEC_EACH (access, &frame->accesses) {
        if (access->is_dead)
            edit_delete(&change.edit, access->index);
        else if (!access->memory.is_store && !is_indexed(access))
            forward_load(&change, access);
    }
    if (change.edit.changes)
        frame_edit_finish(&change, &saved, rewriter->register_budget);
}

typedef struct {
    uint32_t word;
    double cost;
} Slot;

typedef VEC(Slot) Slots;

static int hottest_first(const void *first, const void *second) {
    const Slot *a = first, *b = second;
    return a->cost != b->cost ? (a->cost > b->cost ? -1 : 1) : (int)a->word - (int)b->word;
}

// The words that only fixed offsets reach. `share` is their part of the kernel's cost.
static Slots find_slots(Arena *arena, Frame *frame, double *share) {
    const Costs *costs = costs_of(frame);
    double *cost = NEW(arena, double, frame->words);
    VEC_EACH (access, &frame->accesses)
        for (uint32_t word = access->first / 4; !is_indexed(access) && word < end_word(access); word++)
            cost[word] += local_cost(costs, access, word, word + 1);
    Slots slots = {0};
    *share = 0;
    for (uint32_t word = 0; word < frame->words; word++) {
        if (frame->is_used[word] && frame->array_of[word] < 0) {
            VEC_PUSH(arena, &slots, (Slot){word, cost[word]});
            *share += cost[word] / costs->total;
        }
    }
    if (slots.count)
        qsort(slots.items, slots.count, sizeof *slots.items, hottest_first);
    return slots;
}

static uint32_t idle_registers(const Rewriter *rewriter, uint32_t limit) {
    uint32_t busy = find_register_pressure(rewriter->analysis) + rewriter->kernel->arch->reserved_registers;
    return limit - MIN(limit, busy);
}

static bool promote(Rewriter *rewriter, const Slot *slots, size_t count, uint32_t limit) {
    Frame *frame = analyse_frame(rewriter);
    if (!frame)
        return false;
    Kernel saved = snapshot(rewriter);
    FrameEdit change = frame_edit_begin(rewriter, frame);
    Home *homes = NEW(rewriter->scratch, Home, frame->words);
    for (size_t i = 0; i < count; i++)
        homes[slots[i].word] = (Home){HOME_REGISTER, take_temporary(&change)};
    relocate_accesses(&change, homes, NULL);
    return frame_edit_finish(&change, &saved, limit);
}

// All of them if they fit, as they do when few are in use at once; else the hottest, in the idle registers.
static bool promote_most(Rewriter *rewriter, const Slots *slots, uint32_t limit) {
    size_t count = slots->count, idle = idle_registers(rewriter, limit);
    for (int attempt = 0; attempt < MAX_ATTEMPTS && count; attempt++) {
        if (promote(rewriter, slots->items, count, limit))
            return true;
        count = idle < count ? idle : count / 2;
    }
    return false;
}

// With a block size, forcing the pass trades a quarter of the resident warps for registers.
static uint32_t generous_limit(const Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    const LaunchContract *contract = &rewriter->plan->contract;
    if (!rewriter->threads)
        return rewriter->register_budget;
    uint32_t warps =
        resident_warps(kernel->arch, &kernel->resources, rewriter->threads, contract->dynamic_shared_bytes);
    return register_budget_for(rewriter, &kernel->resources, warps * 3 / 4);
}

static Finding *add_round_trip(Rewriter *rewriter, int32_t index) {
    return add_finding(
        rewriter, PASS_LOCAL, index, "values make a round trip through local memory",
        "pass and return small structs by value, inline the callee, or ease the register limit");
}

static int32_t first_fixed_access(const Frame *frame) {
    VEC_EACH (access, &frame->accesses)
        if (!is_indexed(access))
            return access->index;
    return 0;
}

void pass_local(Rewriter *rewriter) {
    Frame *frame = analyse_frame(rewriter);
    if (frame && frame->obstacle)
        add_round_trip(rewriter, frame->obstacle_index)->outcome = frame->obstacle;
    if (!frame || frame->obstacle)
        return;
    Finding *finding = add_round_trip(rewriter, first_fixed_access(frame));
    uint32_t before = count_local_accesses(rewriter->kernel);
    Slots slots = find_slots(rewriter->arena, frame, &finding->gain);
    double total = costs_of(frame)->total, cost_before = base_cost(frame->analysis);
    bool had_slots = slots.count;
    uint32_t limit = is_forced(rewriter, PASS_LOCAL) ? generous_limit(rewriter) : rewriter->register_budget;
    if (slots.count && promote_most(rewriter, &slots, limit))
        rewriter->register_budget = MAX(rewriter->register_budget, rewriter->kernel->resources.registers);
    if ((frame = analyse_frame(rewriter)) && !frame->obstacle)
        forward_stores(rewriter, frame);
    uint32_t after = count_local_accesses(rewriter->kernel);
    finding->fixed = after < before;
    if (finding->fixed && analyse(rewriter)) // some of the slots may have stayed
        finding->gain = MAX(cost_before - base_cost(rewriter->analysis), 0.0) / total;
    finding->declined = !finding->fixed && generous_limit(rewriter) > limit;
    finding->outcome = finding->fixed ? arena_printf(rewriter->arena, "removed %u of %u local accesses",
                                                     before - after, before)
                                      : "no register is free without lowering occupancy";
    if (!finding->fixed && !had_slots)
        rewriter->findings->count--; // all of the frame is arrays, which later passes report on
}
