// Places waits: a forward fixpoint over the events in flight, which frees each before it can do harm.
#include "hazard/rebuild.h"

// Beyond this the oldest event is waited for, which keeps the analysis linear.
enum { MAX_IN_FLIGHT = 160 };
// The flights that may be carried into blocks, for each instruction.
enum { EFFORT_LIMIT = 500, LEAST_EFFORT_LIMIT = 1000000 };

typedef struct {
    uint64_t filter; // of the registers that it protects
    int32_t instruction;
    uint32_t passed_on; // a bit for each use that a younger event of the same queue now stands for
    uint8_t kind, guard;
    bool writes;            // some of those registers
    bool due;               // the compiler had waited for it by now, perhaps to order memory accesses
    bool awaited;           // a copy of its Event's
    uint8_t cover;          // the barriers whose `rank` is not 0
    uint8_t rank[COUNTERS]; // it is over once the barrier's count is below this
    uint8_t rank_at_count;  // its rank when it passed Placer.last_count
} Flight;

typedef VEC(Flight) Flights;

typedef struct {
    Rebuild *rebuild;
    Flights flights;                    // those that started in the current block come last, oldest first
    uint64_t read_filter, write_filter; // cover the registers that flights may still read, and write
    bool any_due;
    const Block *block;
    int32_t last_count; // the block's latest DEPBAR.LE or TEXDEPBAR, or -1
    Flights *at_entry;
    bool *dirty;
    int32_t (*position)[EVENT_KINDS]; // where an event may be in the list that is being joined
    size_t effort;
    bool complete;
    int32_t stuck; // an instruction that needs a wait that cannot be added, or -1
} Placer;

static const Timing *timing_of(const Placer *placer, const Flight *flight) {
    return &placer->rebuild->timings[flight->instruction];
}

static Event *event_of(const Placer *placer, const Flight *flight) {
    return &placer->rebuild->events[flight->instruction][flight->kind];
}

// The order of a queue is relied on only within one kind of memory.
static bool surely_follows(const Placer *placer, const Flight *flight, const Timing *younger) {
    const Timing *older = timing_of(placer, flight);
    return in_order(older, younger, flight->kind) && !older->traits.answers_early &&
           older->traits.queues[EVENT_WRITE] == younger->traits.queues[EVENT_WRITE];
}

static bool had_barrier(const Placer *placer, const Flight *flight) {
    return event_of(placer, flight)->old_barrier != NO_BARRIER;
}

static void note_need(Placer *placer, const Flight *flight, int32_t index) {
    Event *event = event_of(placer, flight);
    // As unsigned distances, places further on come before those that a loop leads back to.
    uint32_t after = flight->instruction + 1;
    if (event->needed_at < 0 || (uint32_t)index - after < (uint32_t)event->needed_at - after)
        event->needed_at = index;
}

static void add_to_filters(Placer *placer, const Flight *flight) {
    *(flight->writes ? &placer->write_filter : &placer->read_filter) |= flight->filter;
    placer->any_due |= flight->due || flight->awaited;
}

static void refresh_filters(Placer *placer) {
    placer->read_filter = placer->write_filter = 0;
    placer->any_due = false;
    VEC_EACH (flight, &placer->flights)
        add_to_filters(placer, flight);
}

// Removes what is over once `waits` have cleared and at most `count` operations remain on `counted`.
static void land(Placer *placer, int32_t index, unsigned waits, unsigned counted, unsigned count) {
    size_t kept = 0;
    VEC_EACH (flight, &placer->flights)
        if (flight->cover & waits || (counted != NO_BARRIER && flight->rank[counted] > count))
            note_need(placer, flight, index);
        else
            placer->flights.items[kept++] = *flight;
    placer->flights.count = kept;
    refresh_filters(placer);
}

// Removes one event, and those that are sure to be over when it is.
static void land_alone(Placer *placer, int32_t index, size_t position) {
    Flight landed = placer->flights.items[position];
    bool local = landed.instruction >= placer->block->first && landed.instruction < index;
    size_t kept = 0;
    for (size_t i = 0; i < placer->flights.count; i++) {
        const Flight *flight = &placer->flights.items[i];
        bool older = flight->instruction == landed.instruction ||
                     (local && i < position && !had_barrier(placer, flight) &&
                      surely_follows(placer, flight, timing_of(placer, &landed)));
        // An older result keeps its place, so that its own reader need not wait for this one.
        if (i == position || (older && flight->kind == EVENT_READ))
            note_need(placer, flight, index);
        else
            placer->flights.items[kept++] = *flight;
    }
    placer->flights.count = kept;
    refresh_filters(placer);
}

// Lets the block's latest DEPBAR or TEXDEPBAR wait for the event, as it did before younger ones went.
static bool lower_count(Placer *placer, const Flight *flight) {
    if (!flight->rank_at_count)
        return false;
    Timing *counter = &placer->rebuild->timings[placer->last_count];
    if (counter->counted_barrier != timing_of(placer, flight)->barriers[flight->kind])
        return false;
    counter->count_left = MIN(counter->count_left, flight->rank_at_count - 1);
    return true;
}

static void wait_for_texture(Placer *placer, int32_t index, const Flight *flight) {
    uint8_t *rank = &placer->rebuild->texture_waits[index];
    *rank = *rank ? MIN(*rank, flight->rank[UNIT_COUNTER]) : flight->rank[UNIT_COUNTER];
    land(placer, index, 0, UNIT_COUNTER, *rank - 1);
}

static void wait_for(Placer *placer, int32_t index, size_t position) {
    const Flight *flight = &placer->flights.items[position];
    const Timing *source = timing_of(placer, flight);
    unsigned barrier = source->barriers[flight->kind];
    if (source->traits.queues[flight->kind] == QUEUE_WARPGROUP) {
        placer->stuck = index;
        land_alone(placer, index, position);
    } else if (barrier == NO_BARRIER) {
        Event *event = event_of(placer, flight);
        const Cfg *cfg = placer->rebuild->cfg;
        event->wanted = true;
        // A wait inside the loop would also catch the loop's own use of that barrier, every time round.
        event->awaited |= placer->block->loop_depth > block_at(cfg, flight->instruction)->loop_depth;
        placer->complete = false;
        land_alone(placer, index, position);
    } else if (lower_count(placer, flight)) {
        land_alone(placer, index, position);
    } else if (barrier == UNIT_COUNTER) {
        wait_for_texture(placer, index, flight);
    } else {
        placer->rebuild->timings[index].waits |= 1 << barrier;
        land(placer, index, 1 << barrier, NO_BARRIER, 0);
    }
}

// Where the compiler had waited, neither order nor guards are taken as an excuse.
static bool collides(const Placer *placer, const Flight *flight, const Timing *user) {
    const Timing *source = timing_of(placer, flight);
    bool ordered = !flight->due && surely_follows(placer, flight, user);
    bool accumulates = ordered && source->traits.queues[EVENT_WRITE] == QUEUE_WARPGROUP;
    for (unsigned i = 0; i < (unsigned)source->read_count + source->write_count; i++) {
        Location location = source->reads[i].location;
        if (source->reads[i].until != flight->kind || (i < 32 && flight->passed_on >> i & 1) ||
            (!flight->due && !belongs_to_warp(location) && guards_exclude(flight->guard, user->guard)))
            continue;
        if ((i >= source->read_count && !accumulates &&
             uses_location(user->reads, user->read_count, location)) ||
            (!ordered && uses_location(user->writes, user->write_count, location)))
            return true;
    }
    return false;
}

static bool precedes_loop(const Placer *placer, int32_t index) {
    const Block *next = placer->block + 1;
    return index + 1 == placer->block->end && (size_t)index + 1 < placer->rebuild->kernel->code.count &&
           next->loop_depth > placer->block->loop_depth;
}

static bool must_land(const Placer *placer, const Flight *flight, int32_t index) {
    const Timing *source = timing_of(placer, flight), *user = &placer->rebuild->timings[index];
    if (user->traits.role >= ROLE_DRAIN && source->traits.queues[EVENT_WRITE] != QUEUE_WARPGROUP &&
        !source->traits.commits_group)
        return true;
    // A wait of the compiler's stays where it is, whatever it was for, unless an edit has touched either end.
    // Even then it is over by the next fence.
    const Instruction *code = placer->rebuild->kernel->code.items;
    if (flight->due && !((code[index].marks | code[flight->instruction].marks) & INSTRUCTION_EDITED))
        return true;
    if ((flight->due || flight->awaited) &&
        (user->traits.role >= ROLE_FENCE || source->traits.role >= ROLE_FENCE ||
         precedes_loop(placer, index)))
        return true;
    return flight->filter & (user->write_filter | (flight->writes ? user->read_filter : 0)) &&
           collides(placer, flight, user);
}

static bool may_have_to_wait(const Placer *placer, const Timing *timing) {
    return placer->any_due || timing->traits.role >= ROLE_DRAIN ||
           timing->write_filter & placer->read_filter ||
           (timing->write_filter | timing->read_filter) & placer->write_filter;
}

// Young results go first, because waiting for one often frees older events too.
static void resolve(Placer *placer, int32_t index) {
    while (may_have_to_wait(placer, &placer->rebuild->timings[index])) {
        const Flight *chosen = NULL;
        VEC_EACH (flight, &placer->flights)
            if ((!chosen || flight->kind >= chosen->kind) && must_land(placer, flight, index))
                chosen = flight;
        if (!chosen)
            return;
        wait_for(placer, index, chosen - placer->flights.items);
    }
}

static void raise_rank(Flight *flight, unsigned barrier) {
    flight->cover |= barrier_bit(barrier);
    if (barrier != NO_BARRIER)
        flight->rank[barrier] = MIN(flight->rank[barrier] + 1, MAX_COUNT + 1);
}

static void rank_behind(Flight *flight, const Timing *younger) {
    for (unsigned kind = flight->kind; kind < EVENT_KINDS; kind++)
        raise_rank(flight, younger->barriers[kind]);
}

// Returns whether the younger instruction now stands for all of the event's registers.
static bool pass_on(const Timing *source, Flight *flight, const Timing *younger) {
    if (flight->kind == EVENT_WRITE || source->traits.role >= ROLE_FENCE || source->read_count > 32 ||
        !(source->read_filter & younger->read_filter) ||
        (younger->guard != UNGUARDED && younger->guard != flight->guard))
        return false;
    bool all = true;
    for (unsigned i = 0; i < source->read_count; i++) {
        if (uses_location(younger->reads, younger->read_count, source->reads[i].location))
            flight->passed_on |= 1U << i;
        all &= source->reads[i].until == AT_ISSUE || flight->passed_on >> i & 1;
    }
    return all && source->barriers[EVENT_READ] == NO_BARRIER;
}

static bool may_be_overwritten(const Placer *placer, Location location) {
    const Rebuild *rebuild = placer->rebuild;
    return rebuild->last_write[location] >=
           rebuild->first_reachable[placer->block - rebuild->cfg->blocks.items];
}

static void add_flight(Placer *placer, int32_t index, EventKind kind, uint8_t guard) {
    const Timing *timing = &placer->rebuild->timings[index];
    Flight flight = {.instruction = index,
                     .kind = kind,
                     .guard = guard,
                     .awaited = placer->rebuild->events[index][kind].awaited};
    for (const Use *use = timing->reads; use < timing->writes + timing->write_count; use++)
        if (use->until == kind && (use >= timing->writes || may_be_overwritten(placer, use->location))) {
            flight.filter |= location_filter(use->location);
            flight.writes |= use >= timing->writes;
        }
    if (!flight.filter && timing->barriers[kind] == NO_BARRIER && !flight.awaited)
        return;
    rank_behind(&flight, timing);
    VEC_PUSH(placer->rebuild->arena, &placer->flights, flight);
    add_to_filters(placer, &flight);
}

static void take_off(Placer *placer, int32_t index) {
    const Timing *timing = &placer->rebuild->timings[index];
    uint8_t guard = timing->guard;
    size_t kept = 0;
    VEC_EACH (flight, &placer->flights) {
        const Timing *source = timing_of(placer, flight);
        if (flight->instruction == index) { // from the last time round
            guard = flight->guard == guard ? guard : UNGUARDED;
            if (!flight->due)
                continue;
        } else if (surely_follows(placer, flight, timing)) {
            bool has_own = had_barrier(placer, flight) || source->barriers[flight->kind] != NO_BARRIER;
            if (!had_barrier(placer, flight) && pass_on(source, flight, timing))
                continue;
            // An event with a barrier of its own is waited for there, and not through the order of its queue.
            if (!has_own)
                rank_behind(flight, timing);
            else if (source->barriers[flight->kind] == timing->barriers[flight->kind])
                raise_rank(flight, timing->barriers[flight->kind]);
        }
        placer->flights.items[kept++] = *flight;
    }
    placer->flights.count = kept;
    add_flight(placer, index, EVENT_READ, guard);
    add_flight(placer, index, EVENT_WRITE, guard);
}

static void apply_given_waits(Placer *placer, int32_t index) {
    const Timing *timing = &placer->rebuild->timings[index];
    unsigned old_waits = placer->rebuild->kernel->code.items[index].control.wait_mask;
    if (timing->waits || timing->counted_barrier != NO_BARRIER)
        land(placer, index, timing->waits, timing->counted_barrier, timing->count_left);
    if (placer->rebuild->texture_waits[index])
        land(placer, index, 0, UNIT_COUNTER, placer->rebuild->texture_waits[index] - 1);
    if (old_waits)
        VEC_EACH (flight, &placer->flights) {
            flight->due |= barrier_bit(event_of(placer, flight)->old_barrier) & old_waits;
            placer->any_due |= flight->due;
        }
    if (timing->counted_barrier != NO_BARRIER) {
        placer->last_count = index;
        VEC_EACH (flight, &placer->flights)
            flight->rank_at_count = flight->rank[timing->counted_barrier];
    }
}

static void step(Placer *placer, int32_t index) {
    const Timing *timing = &placer->rebuild->timings[index];
    apply_given_waits(placer, index);
    resolve(placer, index);
    for (; placer->flights.count > MAX_IN_FLIGHT; placer->effort += placer->flights.count)
        wait_for(placer, index, 0);
    if (timing->traits.asynchronous || barriers_set(timing))
        take_off(placer, index);
    if (timing->write_filter >= location_filter(LOCATION_PREDICATE))
        VEC_EACH (flight, &placer->flights)
            if (changes_guard(timing, flight->guard))
                flight->guard = UNGUARDED;
}

// Keeps what holds on both paths. Returns whether `old` changed.
static bool weaken(Flight *old, const Flight *flight) {
    bool changed = old->passed_on & ~flight->passed_on || (flight->due && !old->due) ||
                   (old->guard != UNGUARDED && old->guard != flight->guard);
    old->passed_on &= flight->passed_on;
    old->due |= flight->due;
    old->guard = old->guard == flight->guard ? old->guard : UNGUARDED;
    old->cover &= flight->cover;
    for (unsigned barrier = 0; barrier < COUNTERS; barrier++) {
        changed |= flight->rank[barrier] < old->rank[barrier];
        old->rank[barrier] = MIN(old->rank[barrier], flight->rank[barrier]);
    }
    return changed;
}

static void join(Placer *placer, int32_t block) {
    Flights *entry = &placer->at_entry[block];
    placer->effort += entry->count + placer->flights.count;
    VEC_EACH (old, entry)
        placer->position[old->instruction][old->kind] = (int32_t)(old - entry->items);
    VEC_EACH (flight, &placer->flights) {
        int32_t *position = &placer->position[flight->instruction][flight->kind];
        Flight *old = (size_t)*position < entry->count ? &entry->items[*position] : NULL;
        flight->rank_at_count = 0;
        if (old && old->instruction == flight->instruction && old->kind == flight->kind) {
            placer->dirty[block] |= weaken(old, flight);
            continue;
        }
        *position = (int32_t)entry->count;
        VEC_PUSH(placer->rebuild->arena, entry, *flight);
        placer->dirty[block] = true;
    }
}

static void fly_through(Placer *placer, int32_t block) {
    Arena *arena = placer->rebuild->arena;
    placer->block = &placer->rebuild->cfg->blocks.items[block];
    placer->last_count = -1;
    placer->flights.count = 0;
    VEC_EACH (flight, &placer->at_entry[block])
        VEC_PUSH(arena, &placer->flights, *flight);
    refresh_filters(placer);
    for (int32_t index = placer->block->first; index < placer->block->end; index++)
        step(placer, index);
    VEC_EACH (successor, &placer->block->successors)
        join(placer, *successor);
}

bool place_waits(Rebuild *rebuild, bool *complete, Error *error) {
    ArenaMark mark = arena_mark(rebuild->arena);
    size_t blocks = rebuild->cfg->blocks.count, count = rebuild->kernel->code.count;
    size_t limit = LEAST_EFFORT_LIMIT + EFFORT_LIMIT * count;
    Placer placer = {rebuild,
                     .at_entry = NEW(rebuild->arena, Flights, blocks),
                     .dirty = NEW(rebuild->arena, bool, blocks),
                     .position = arena_alloc(rebuild->arena, count, sizeof *placer.position),
                     .complete = true,
                     .stuck = -1};
    for (size_t sweep = 0, visits = 1; visits && placer.effort <= limit; sweep++) {
        visits = 0;
        placer.effort += blocks / 16;
        VEC_EACH (block, &rebuild->cfg->order) {
            if ((sweep && !placer.dirty[*block]) || placer.effort > limit)
                continue;
            placer.dirty[*block] = false;
            fly_through(&placer, *block);
            visits++;
        }
    }
    arena_rewind(rebuild->arena, mark);
    *complete = placer.complete;
    if (placer.effort > limit)
        return FAIL(error, SASSFIX_TOO_LARGE, "too many operations are in flight round its loops");
    if (placer.stuck >= 0)
        return FAIL(error, SASSFIX_UNSUPPORTED, "%s uses a register of a warpgroup operation in flight",
                    opcode_name(rebuild->kernel->code.items[placer.stuck].opcode));
    return true;
}
