// Places waits: a forward fixpoint over the events in flight, which frees each before it can do harm.
#include <assert.h>

#include "rewriter/codegen/schedule/rebuild.h"

// Beyond this the oldest event is waited for, which keeps the analysis linear.
enum { MAX_IN_FLIGHT = 160, USUAL_IN_FLIGHT = 32 };
// The flights that may be carried into blocks, for each instruction.
enum { EFFORT_LIMIT = 500, LEAST_EFFORT_LIMIT = 1000000 };

// By barrier. In a flight, the place of NO_BARRIER holds its rank when it passed Placer.last_count.
typedef uint8_t Ranks __attribute__((vector_size(8)));
enum { RANK_AT_COUNT = NO_BARRIER, COVER = (1 << COUNTERS) - 1 };

// Alerts that no instruction triggers.
enum {
    IS_OVER = 1 << COUNTERS, // it is about to be removed
    IS_DUE = 1 << 30,        // the compiler had waited for it by now, perhaps to order memory accesses
};

// The Flight.order of an event that no other is sure to follow.
enum { UNORDERED = 0xffff };

typedef struct {
    uint64_t filter; // of the registers that it protects
    Ranks rank;      // it is over once the barrier's count is below this
    int32_t instruction;
    uint32_t passed_on; // a bit for each use that a younger event of the same queue now stands for
    Triggers alerts;    // those that concern it. The waits are for the barriers whose `rank` is not 0
    uint8_t kind, guard;
    uint16_t order; // see order_of
    bool writes;    // some of those registers
} Flight;

// Covers all that concerns some flight of a list, so that most instructions need not look at any.
typedef struct {
    uint64_t used, written; // filters
    Triggers alerts;
} Watch;

static const Watch idle_watch = {.alerts = STARTS_EVENTS | TESTS_COUNT};

typedef struct {
    Flight *items;
    size_t count, capacity; // blocks share the items of a list that has no capacity
    Watch watch;
} Flights;

typedef struct {
    Rebuild *rebuild;
    Flights flights; // those that started in the current block come last, oldest first
    bool has_twins;  // an event may be among them twice
    const Block *block;
    int32_t last_count; // the block's latest DEPBAR.LE or TEXDEPBAR, or -1
    Flights *at_entry;
    bool *dirty;
    size_t dirty_count, effort;
    bool complete;
    int32_t stuck; // an instruction that needs a wait that cannot be added, or -1
} Placer;

static const Timing *timing_of(const Placer *placer, const Flight *flight) {
    return &placer->rebuild->timings[flight->instruction];
}

static Event *event_of(const Placer *placer, const Flight *flight) {
    return &placer->rebuild->events[flight->instruction][flight->kind];
}

// An event surely follows an older one of its kind for which this is the same. The order of a queue is relied
// on only within one kind of memory, and one subqueue.
static uint16_t order_of(const Timing *timing, EventKind kind) {
    static_assert(QUEUE_WARPGROUP < 15, "two queues must fit a byte");
    return timing->traits.subqueue << 8 | timing->traits.queues[kind] << 4 |
           timing->traits.queues[EVENT_WRITE];
}

static bool surely_follows(const Flight *flight, const Timing *younger) {
    return flight->order == order_of(younger, flight->kind);
}

static bool had_barrier(const Flight *flight) {
    return flight->alerts & COVER << OLD_WAITS_SHIFT;
}

static void watch_flight(Watch *watch, const Flight *flight) {
    watch->used |= flight->filter;
    watch->written |= flight->filter & -(uint64_t)flight->writes;
    watch->alerts |= flight->alerts;
}

// Removes the flights that have one of these alerts. Which do is hard to predict, so it has no branches.
static void land(Placer *placer, int32_t index, Triggers alerts) {
    Event(*events)[EVENT_KINDS] = placer->rebuild->events;
    Flight *kept = placer->flights.items, *end = kept + placer->flights.count;
    Watch watch = idle_watch;
    for (const Flight *flight = kept; flight < end; flight++) {
        uint64_t stays = -(uint64_t) !(flight->alerts & alerts);
        uint32_t *need = &events[flight->instruction][flight->kind].need;
        uint32_t distance = need_distance(flight->instruction, index) | (uint32_t)stays;
        *need = MIN(*need, distance);
        watch.used |= flight->filter & stays;
        watch.written |= flight->filter & stays & -(uint64_t)flight->writes;
        watch.alerts |= flight->alerts & stays;
        *kept = *flight;
        kept += stays & 1;
    }
    placer->flights.count = kept - placer->flights.items;
    placer->flights.watch = watch;
}

// Removes what is over once at most `count` operations remain on the barrier.
static void land_counted(Placer *placer, int32_t index, unsigned barrier, unsigned count) {
    VEC_EACH (flight, &placer->flights)
        flight->alerts |= (flight->rank[barrier] > count) * IS_OVER;
    land(placer, index, IS_OVER);
}

// Removes one event, and those that are sure to be over when it is.
static void land_alone(Placer *placer, int32_t index, size_t position) {
    Flight *flights = placer->flights.items, *landed = &flights[position];
    bool local = landed->instruction >= placer->block->first && landed->instruction < index;
    uint16_t order = order_of(timing_of(placer, landed), EVENT_READ);
    for (Flight *flight = flights; flight < flights + placer->flights.count; flight++) {
        bool older = (flight->instruction == landed->instruction) |
                     (local & (flight < landed) & !had_barrier(flight) & (flight->order == order));
        // An older result keeps its place, so that its own reader need not wait for this one.
        flight->alerts |= (older & (flight->kind == EVENT_READ)) * IS_OVER;
    }
    landed->alerts |= IS_OVER;
    land(placer, index, IS_OVER);
}

// Lets the block's latest DEPBAR or TEXDEPBAR wait for the event, as it did before younger ones went.
static bool lower_count(Placer *placer, const Flight *flight) {
    if (!flight->rank[RANK_AT_COUNT])
        return false;
    Timing *counter = &placer->rebuild->timings[placer->last_count];
    if (counter->counted_barrier != timing_of(placer, flight)->barriers[flight->kind])
        return false;
    counter->count_left = MIN(counter->count_left, flight->rank[RANK_AT_COUNT] - 1);
    return true;
}

static void wait_for_texture(Placer *placer, int32_t index, const Flight *flight) {
    uint8_t *rank = &placer->rebuild->texture_waits[index];
    *rank = *rank ? MIN(*rank, flight->rank[UNIT_COUNTER]) : flight->rank[UNIT_COUNTER];
    placer->rebuild->triggers[index] |= TESTS_COUNT;
    placer->rebuild->has_texture_waits = true;
    land_counted(placer, index, UNIT_COUNTER, *rank - 1);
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
        land(placer, index, 1 << barrier);
    }
}

// Where the compiler had waited, neither order nor guards are taken as an excuse.
static bool collides(const Placer *placer, const Flight *flight, const Timing *user) {
    const Timing *source = timing_of(placer, flight);
    bool due = flight->alerts & IS_DUE, ordered = !due && surely_follows(flight, user);
    if (ordered && !flight->writes)
        return false;
    bool accumulates = ordered && source->traits.queues[EVENT_WRITE] == QUEUE_WARPGROUP;
    for (unsigned i = 0; i < (unsigned)source->read_count + source->write_count; i++) {
        Location location = source->reads[i].location;
        if (source->reads[i].until != flight->kind || (i < 32 && flight->passed_on >> i & 1) ||
            (!due && !belongs_to_warp(location) && guards_exclude(flight->guard, user->guard)))
            continue;
        if ((i >= source->read_count && !accumulates && reads_location(user, location)) ||
            (!ordered && writes_location(user, location)))
            return true;
    }
    return false;
}

// The triggers before which a flight must be over whatever the registers, once it is due or awaited.
static Triggers deadline_of(const Timing *source) {
    return source->traits.role >= ROLE_FENCE ? AT_ANY : AT_FENCE;
}

// A wait of the compiler's stays where it is, whatever it was for, unless an edit has touched either end.
// Even then it is over by the next fence.
static Triggers alerts_when_due(const Placer *placer, const Flight *flight) {
    return IS_DUE | deadline_of(timing_of(placer, flight)) |
           (placer->rebuild->triggers[flight->instruction] & AT_UNEDITED);
}

static bool is_alerted(const Watch *watch, const Timing *timing, Triggers triggers) {
    return (watch->alerts & triggers) | (watch->used & timing->write_filter) |
           (watch->written & timing->read_filter);
}

// Young results go first, because waiting for one often frees older events too.
static void resolve(Placer *placer, int32_t index) {
    const Timing *user = &placer->rebuild->timings[index];
    Triggers deadlines = placer->rebuild->triggers[index] & (AT_ANY | AT_UNEDITED | AT_FENCE | AT_DRAIN);
    uint64_t filters[] = {user->write_filter, user->write_filter | user->read_filter};
    while (is_alerted(&placer->flights.watch, user, deadlines)) {
        const Flight *first = placer->flights.items, *chosen = NULL;
        for (const Flight *flight = first + placer->flights.count; flight > first;) {
            flight--;
            if (!((flight->alerts & deadlines) | (flight->filter & filters[flight->writes])) ||
                (chosen && flight->kind == EVENT_READ) ||
                !(flight->alerts & deadlines || collides(placer, flight, user)))
                continue;
            chosen = flight;
            if (flight->kind == EVENT_WRITE)
                break;
        }
        if (!chosen)
            return;
        wait_for(placer, index, chosen - first);
    }
}

// What a younger event adds to the ranks of those that it follows.
typedef struct {
    Ranks rank;
    Triggers cover;
} Raise;

static const Raise raises[NO_BARRIER + 1] = {
    {{1}, 1},
    {{0, 1}, 2},
    {{0, 0, 1}, 4},
    {{0, 0, 0, 1}, 8},
    {{0, 0, 0, 0, 1}, 16},
    {{0, 0, 0, 0, 0, 1}, 32},
    {{0, 0, 0, 0, 0, 0, 1}, 64},
};

// An event also comes before the later events of its own instruction.
static Raise raise_behind(const Timing *younger, EventKind kind) {
    Raise read = raises[kind == EVENT_READ ? younger->barriers[EVENT_READ] : NO_BARRIER],
          write = raises[younger->barriers[EVENT_WRITE]];
    return (Raise){read.rank + write.rank, read.cover | write.cover};
}

static Ranks lower_ranks(Ranks a, Ranks b) {
    Ranks a_is_lower = (Ranks)(a < b);
    return (a & a_is_lower) | (b & ~a_is_lower);
}

static void raise_rank(Flight *flight, Raise raise) {
    flight->alerts |= raise.cover;
    flight->rank = lower_ranks(flight->rank + raise.rank, (Ranks){0} + (MAX_COUNT + 1));
}

// Returns whether the younger instruction now stands for all of the event's registers.
static bool pass_on(const Timing *source, Flight *flight, const Timing *younger) {
    if (flight->kind == EVENT_WRITE || source->traits.role >= ROLE_FENCE || source->read_count > 32 ||
        !(source->read_filter & younger->read_filter) ||
        (younger->guard != UNGUARDED && younger->guard != flight->guard))
        return false;
    bool all = true;
    for (unsigned i = 0; i < source->read_count; i++) {
        if (reads_location(younger, source->reads[i].location))
            flight->passed_on |= 1U << i;
        all &= source->reads[i].until == AT_ISSUE || flight->passed_on >> i & 1;
    }
    return all && source->barriers[EVENT_READ] == NO_BARRIER;
}

static Triggers guard_alerts(uint8_t guard) {
    return guard == UNGUARDED ? 0 : predicate_triggers(location_filter(LOCATION_PREDICATE + guard / 2));
}

// There must be room for it.
static inline void add_flight(Placer *placer, int32_t index, EventKind kind, uint8_t guard) {
    const Timing *timing = &placer->rebuild->timings[index];
    const Event *event = &placer->rebuild->events[index][kind];
    Raise raise = raise_behind(timing, kind);
    bool is_ordered = (timing->traits.queues[kind] != QUEUE_NONE) & !timing->traits.answers_early,
         is_drained = (timing->traits.queues[EVENT_WRITE] != QUEUE_WARPGROUP) & !timing->traits.commits_group,
         matters = (event->filter != 0) | (timing->barriers[kind] != NO_BARRIER) | event->awaited;
    Triggers alerts = raise.cover | raises[event->old_barrier].cover << OLD_WAITS_SHIFT |
                      guard_alerts(guard) | is_drained * AT_DRAIN | event->awaited * deadline_of(timing);
    Flight *flight = &placer->flights.items[placer->flights.count];
    *flight = (Flight){.filter = event->filter,
                       .rank = raise.rank,
                       .instruction = index,
                       .alerts = alerts * matters,
                       .kind = kind,
                       .guard = guard,
                       .order = is_ordered ? order_of(timing, kind) : UNORDERED,
                       .writes = event->writes};
    watch_flight(&placer->flights.watch, flight);
    placer->flights.count += matters;
}

static void take_off(Placer *placer, int32_t index) {
    const Timing *timings = placer->rebuild->timings, *timing = &timings[index];
    const uint16_t orders[] = {order_of(timing, EVENT_READ), order_of(timing, EVENT_WRITE)};
    VEC_RESERVE(placer->rebuild->arena, &placer->flights, EVENT_KINDS);
    uint8_t guard = timing->guard;
    Flight *kept = placer->flights.items, *end = kept + placer->flights.count;
    Watch watch = idle_watch;
    for (const Flight *flight = kept; flight < end; flight++) {
        *kept = *flight;
        if (kept->instruction == index) { // from the last time round
            guard = kept->guard == guard ? guard : UNGUARDED;
            if (!(kept->alerts & IS_DUE))
                continue;
            placer->has_twins = true;
        } else if (kept->order == orders[kept->kind]) {
            const Timing *source = &timings[kept->instruction];
            unsigned own = source->barriers[kept->kind];
            if (!had_barrier(kept) && pass_on(source, kept, timing))
                continue;
            // An event with a barrier of its own is waited for there, and not through the order of its queue.
            if (!had_barrier(kept) && own == NO_BARRIER)
                raise_rank(kept, raise_behind(timing, kept->kind));
            else
                raise_rank(kept, raises[own == timing->barriers[kept->kind] ? own : NO_BARRIER]);
        }
        watch_flight(&watch, kept++);
    }
    placer->flights.count = kept - placer->flights.items;
    placer->flights.watch = watch;
    add_flight(placer, index, EVENT_READ, guard);
    add_flight(placer, index, EVENT_WRITE, guard);
}

static void apply_counts(Placer *placer, int32_t index) {
    const Timing *timing = &placer->rebuild->timings[index];
    if (placer->rebuild->texture_waits[index])
        land_counted(placer, index, UNIT_COUNTER, placer->rebuild->texture_waits[index] - 1);
    if (timing->counted_barrier == NO_BARRIER)
        return;
    land_counted(placer, index, timing->counted_barrier, timing->count_left);
    placer->last_count = index;
    VEC_EACH (flight, &placer->flights)
        flight->rank[RANK_AT_COUNT] = flight->rank[timing->counted_barrier];
}

static void make_due(Placer *placer, Triggers old_waits) {
    VEC_EACH (flight, &placer->flights) {
        flight->alerts |= alerts_when_due(placer, flight) * !!(flight->alerts & old_waits);
        placer->flights.watch.alerts |= flight->alerts;
    }
}

static void step(Placer *placer, int32_t index, Triggers triggers) {
    const Timing *timing = &placer->rebuild->timings[index];
    Watch *watch = &placer->flights.watch;
    if (watch->alerts & triggers & COVER)
        land(placer, index, triggers & COVER);
    if (triggers & TESTS_COUNT)
        apply_counts(placer, index);
    if (watch->alerts & triggers & COVER << OLD_WAITS_SHIFT)
        make_due(placer, triggers & COVER << OLD_WAITS_SHIFT);
    resolve(placer, index);
    for (; placer->flights.count > MAX_IN_FLIGHT; placer->effort += placer->flights.count)
        wait_for(placer, index, 0);
    if (triggers & STARTS_EVENTS)
        take_off(placer, index);
    if (watch->alerts & triggers & predicate_triggers(UINT64_MAX))
        VEC_EACH (flight, &placer->flights)
            if (changes_guard(timing, flight->guard)) {
                flight->alerts &= ~predicate_triggers(UINT64_MAX);
                flight->guard = UNGUARDED;
            }
    if (placer->flights.count > MAX_IN_FLIGHT)
        watch->alerts |= AT_ANY;
}

// Keeps what holds on both paths. Returns whether `old` changed.
static bool weaken(const Placer *placer, Flight *old, const Flight *flight) {
    Ranks rank = lower_ranks(old->rank, flight->rank);
    bool falls_due = flight->alerts & ~old->alerts & IS_DUE;
    bool changed = ((old->passed_on & ~flight->passed_on) != 0) | falls_due |
                   ((uint64_t)rank != (uint64_t)old->rank) |
                   ((old->guard != UNGUARDED) & (old->guard != flight->guard));
    old->rank = rank;
    old->passed_on &= flight->passed_on;
    old->guard = old->guard == flight->guard ? old->guard : UNGUARDED;
    old->alerts &= flight->alerts | ~COVER;
    if (falls_due)
        old->alerts |= alerts_when_due(placer, old);
    return changed;
}

// Returns whether the entry changed.
static bool join(Placer *placer, Flights *entry) {
    const Flights *flights = &placer->flights;
    if (entry->count + flights->count > entry->capacity)
        entry->items = vec_grow(placer->rebuild->arena, entry->items, entry->count, flights->count,
                                &entry->capacity, sizeof(Flight));
    Flight *items = entry->items;
    size_t count = entry->count;
    for (size_t i = 0; i < count; i++)
        event_of(placer, &items[i])->position = i;
    bool changed = false;
    Watch watch = entry->watch;
    VEC_EACH (flight, flights) {
        uint32_t *position = &event_of(placer, flight)->position;
        if (*position < count && items[*position].instruction == flight->instruction &&
            items[*position].kind == flight->kind) {
            changed |= weaken(placer, &items[*position], flight);
        } else {
            items[ *position = count++] = *flight;
            changed = true;
        }
        watch_flight(&watch, &items[*position]);
    }
    entry->count = count;
    entry->watch = watch;
    return changed;
}

static void leave_block(Placer *placer) {
    const Flights *flights = &placer->flights;
    if (placer->last_count >= 0)
        VEC_EACH (flight, flights)
            flight->rank[RANK_AT_COUNT] = 0;
    Flight *shared = NULL;
    VEC_EACH (successor, &placer->block->successors) {
        Flights *entry = &placer->at_entry[*successor];
        placer->effort += entry->count + flights->count;
        if (!flights->count)
            continue;
        if (!entry->count && !placer->has_twins) {
            shared =
                shared ? shared
                       : arena_copy(placer->rebuild->arena, flights->items, flights->count * sizeof(Flight));
            *entry = (Flights){shared, flights->count, 0, flights->watch};
        } else if (!join(placer, entry)) {
            continue;
        }
        placer->dirty_count += !placer->dirty[*successor];
        placer->dirty[*successor] = true;
    }
}

static void enter_block(Placer *placer, int32_t block) {
    const Flights *entry = &placer->at_entry[block];
    Flights *flights = &placer->flights;
    placer->block = &placer->rebuild->cfg->blocks.items[block];
    placer->last_count = -1;
    placer->has_twins = false;
    flights->count = 0;
    VEC_RESERVE(placer->rebuild->arena, flights, entry->count);
    if (entry->count)
        memcpy(flights->items, entry->items, entry->count * sizeof(Flight));
    flights->count = entry->count;
    flights->watch = entry->watch;
    flights->watch.alerts |= idle_watch.alerts | (flights->count > MAX_IN_FLIGHT) * AT_ANY;
}

static void fly_through(Placer *placer, int32_t block) {
    enter_block(placer, block);
    const Timing *timings = placer->rebuild->timings;
    const Triggers *fixed_triggers = placer->rebuild->triggers;
    for (int32_t index = placer->block->first, end = placer->block->end; index < end; index++) {
        Triggers triggers = fixed_triggers[index] | timings[index].waits;
        if (is_alerted(&placer->flights.watch, &timings[index], triggers))
            step(placer, index, triggers);
    }
    leave_block(placer);
}

bool place_waits(Rebuild *rebuild, bool *complete, Error *error) {
    ArenaMark mark = arena_mark(rebuild->arena);
    const Cfg *cfg = rebuild->cfg;
    size_t blocks = cfg->blocks.count;
    size_t limit = LEAST_EFFORT_LIMIT + EFFORT_LIMIT * rebuild->kernel->code.count;
    Placer placer = {
        rebuild,
        .flights = {NEW_RAW(rebuild->arena, Flight, USUAL_IN_FLIGHT), .capacity = USUAL_IN_FLIGHT},
        .at_entry = NEW(rebuild->arena, Flights, blocks),
        .dirty = memset(NEW_RAW(rebuild->arena, bool, blocks), true, blocks),
        .dirty_count = cfg->order.count,
        .complete = true,
        .stuck = -1};
    for (bool visited = true; visited && placer.effort <= limit;) {
        visited = placer.dirty_count;
        placer.effort += blocks / 16;
        for (size_t i = 0; i < cfg->order.count && placer.dirty_count && placer.effort <= limit; i++) {
            int32_t block = cfg->order.items[i];
            if (!placer.dirty[block])
                continue;
            placer.dirty[block] = false;
            placer.dirty_count--;
            fly_through(&placer, block);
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
