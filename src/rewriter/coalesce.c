#include "rewriter/coalesce.h"

#include "rewriter/room.h"

// Renaming a register with more accesses than this may upset the banks of a carefully tuned loop.
enum { MAX_TUNED_ACCESSES = 16 };
// Webs that a deleted copy has joined form a ring, and move together. The limit keeps the work linear.
enum { MAX_RING = 16 };
// Of the reads in a lifetime, this many are searched for a plain obstacle.
enum { MAX_SEARCHED_READS = 96 };

typedef struct {
    Web *members[MAX_RING];
    unsigned count, accesses, lowest;
    bool frozen, meets_texture;
} Ring;

static void find_ring(Web *first, Ring *ring) {
    ring->count = ring->accesses = 0;
    ring->lowest = RZ;
    ring->frozen = ring->meets_texture = false;
    for (Web *web = first; web != first || !ring->count; web = web->next_in_ring) {
        ring->members[ring->count++] = web;
        ring->accesses += web->accesses - 2 * (web != first); // each link was a copy
        ring->lowest = MIN(ring->lowest, (unsigned)(web->lowest + web->distance));
        ring->frozen |= web->frozen;
        ring->meets_texture |= web->meets_texture;
    }
}

static bool is_in_ring(const Ring *ring, const Web *web) {
    for (unsigned i = 0; i < ring->count; i++)
        if (ring->members[i] == web)
            return true;
    return false;
}

static void join_rings(Web *a, Web *b) {
    Web *after_a = a->next_in_ring;
    a->next_in_ring = b->next_in_ring;
    b->next_in_ring = after_a;
}

static void visit_ring(Webs *webs, const Ring *ring, Action action) {
    for (unsigned i = 0; i < ring->count; i++)
        visit_web(webs, ring->members[i], ring->members[i]->distance, action);
}

static bool stays_put(const Webs *webs, const Ring *ring, ValueId id) {
    const Web *web = webs->studied[id];
    return !web || (!web->distance && !is_in_ring(ring, web));
}

static bool is_written_during(const Webs *webs, const Ring *ring, int slot, const Lifetime *lifetime) {
    const Values *values = &webs->analysis->values;
    ValueId first = values->first_result[lifetime->start / 2],
            end = values->first_result[(lifetime->end + 1) / 2];
    const ValueId *write = values->writes + values->first_write[slot];
    uint32_t count = values->first_write[slot + 1] - values->first_write[slot];
    if (!count)
        return false;
    for (; count > 1; count -= count / 2)
        write += write[count / 2] < end ? count / 2 : 0;
    return *write >= first && *write < end && stays_put(webs, ring, *write);
}

static bool is_read_during(const Webs *webs, const Ring *ring, Location reg, const Lifetime *lifetime) {
    const Analysis *analysis = webs->analysis;
    const Read *read = reads_of(&analysis->values, (int32_t)(lifetime->start + 1) / 2),
               *end = reads_of(&analysis->values, (int32_t)lifetime->end / 2 + 1);
    for (end = end - read > MAX_SEARCHED_READS ? read + MAX_SEARCHED_READS : end; read < end; read++)
        if (read->location == reg && analysis->needed[read->instruction] && analysis->demanded[read->value] &&
            stays_put(webs, ring, read->value) &&
            !writes_early(&analysis->kernel->code.items[read->instruction]))
            return true;
    return false;
}

// Most moves fail, and for a reason that shows without tracing all that the other registers hold.
static bool has_plain_obstacle(Webs *webs, const Ring *ring, int step) {
    for (unsigned i = 0; i < ring->count; i++)
        if (!is_in_bounds(ring->members[i], ring->members[i]->distance + step, webs->named_registers))
            return true;
    for (unsigned i = 0; i < ring->count; i++) {
        Web *web = ring->members[i];
        trace_web(webs, web);
        for (const Lifetime *lifetime = web->lifetimes; lifetime < web->lifetimes + web->lifetime_count;
             lifetime++) {
            Location reg = (Location)(lifetime->location + web->distance + step);
            int slot = webs->analysis->values.slot_of[reg];
            if (slot >= 0 &&
                (is_written_during(webs, ring, slot, lifetime) || is_read_during(webs, ring, reg, lifetime)))
                return true;
        }
    }
    return false;
}

static bool try_move(Webs *webs, const Ring *ring, int step) {
    if (ring->frozen || (ring->accesses > MAX_TUNED_ACCESSES && ring->lowest < webs->compiler_registers))
        return false;
    // A texture's source and result can share a point, which even a failed move then takes back.
    if (!ring->meets_texture && has_plain_obstacle(webs, ring, step))
        return false;
    visit_ring(webs, ring, VACATE);
    bool fits = true;
    for (unsigned i = 0; fits && i < ring->count; i++)
        fits = can_place(webs, ring->members[i], ring->members[i]->distance + step, webs->named_registers);
    for (unsigned i = 0; fits && i < ring->count; i++)
        ring->members[i]->distance = (int16_t)(ring->members[i]->distance + step);
    visit_ring(webs, ring, OCCUPY);
    return fits;
}

typedef enum { COPY_STAYS, COPY_GOES, COPY_WAITS } Fate;

static Fate join_sides(Webs *webs, const Copy *copy) {
    ValueId result = register_result(&webs->analysis->values, copy->index);
    Web *to = web_of(webs, result), *from = web_of(webs, copy->source);
    int distance = value_of(webs->analysis, result)->location + to->distance -
                   value_of(webs->analysis, copy->source)->location - from->distance;
    Ring to_ring, from_ring;
    find_ring(to, &to_ring);
    if (is_in_ring(&to_ring, from))
        return distance ? COPY_STAYS : COPY_GOES;
    find_ring(from, &from_ring);
    if (to_ring.count + from_ring.count > MAX_RING)
        return COPY_WAITS;
    bool is_temporary = to_ring.lowest >= webs->compiler_registers; // those give way first
    if (distance && !((is_temporary && try_move(webs, &to_ring, -distance)) ||
                      try_move(webs, &from_ring, distance) || try_move(webs, &to_ring, -distance)))
        return COPY_STAYS;
    join_rings(to, from);
    return COPY_GOES;
}

static bool is_chosen(const Kernel *kernel, const Copy *copy, CopyChoice choice) {
    return choice == ALL_COPIES || kernel->code.items[copy->index].marks & INSTRUCTION_EDITED;
}

bool has_untried_copy(const Kernel *kernel, const Copies *copies, CopyChoice choice) {
    VEC_EACH (copy, copies)
        if (!copy->is_tried && is_chosen(kernel, copy, choice))
            return true;
    return false;
}

bool coalesce_copies(Webs *webs, Edit *edit, Copies *copies, CopyChoice choice) {
    bool lost_bits = false, leant_on_bits = false, some_wait = false;
    VEC_EACH (copy, copies) {
        if (!is_chosen(edit->kernel, copy, choice))
            continue;
        copy->is_tried = true;
        // One may lose the very bits that the other leans on, so those two kinds go in separate rounds.
        Fate fate = (copy->leans && lost_bits) || (copy->is_lossy && leant_on_bits) ? COPY_WAITS
                                                                                    : join_sides(webs, copy);
        some_wait |= fate == COPY_WAITS;
        if (fate != COPY_GOES)
            continue;
        lost_bits |= copy->is_lossy;
        leant_on_bits |= copy->leans;
        edit_delete(edit, copy->index);
    }
    VEC_EACH (copy, copies)
        if (edit->deleted[copy->index])
            web_of(webs, copy->source)->frozen =
                web_of(webs, register_result(&webs->analysis->values, copy->index))->frozen = true;
    return some_wait;
}
