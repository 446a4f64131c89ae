// Allocates barriers. Any choice is correct, as a barrier counts; a poor one makes an instruction wait for
// an operation that it does not need. The choice rests on an estimated timeline of the code in its order.
#include "rewriter/codegen/schedule/rebuild.h"

// An event is followed for this many instructions at most, which keeps the work linear.
enum { MAX_SPAN = 512, SLOW_CYCLES = 100, COUNTED_BARRIER_COST = 1000 };

typedef struct {
    uint32_t clock;                         // when the instruction issues
    uint16_t busy_for[SCOREBOARD_BARRIERS]; // how long a wait for each barrier would hold it up, plus one
    uint8_t waits;
} Moment;

// Instructions [first, last] issue while an event is in flight, and it is over at `done` on their clock.
typedef struct {
    int32_t first, last;
    int64_t done;
} Stretch;

typedef struct {
    Rebuild *rebuild;
    Moment *moments;
    int32_t *loop_ends; // by header: the last instruction of its loop
} Timeline;

static unsigned event_cycles(const Timing *timing, EventKind kind) {
    return kind == EVENT_WRITE ? timing->traits.typical_cycles : TYPICAL_READ_CYCLES;
}

static Timeline build_timeline(Rebuild *rebuild) {
    size_t count = rebuild->kernel->code.count;
    Timeline timeline = {rebuild, NEW(rebuild->arena, Moment, count),
                         NEW(rebuild->arena, int32_t, rebuild->cfg->blocks.count)};
    Moment *moments = timeline.moments;
    uint32_t clock = 0;
    for (int32_t index = 0; index < (int32_t)count; index++) {
        const Timing *timing = &rebuild->timings[index];
        clock = moments[index].clock = MAX(moments[index].clock, clock + 2);
        moments[index].waits = timing->waits;
        if (!(rebuild->triggers[index] & STARTS_EVENTS))
            continue;
        for (unsigned kind = 0; kind < EVENT_KINDS; kind++) {
            // A user further up has had its turn, and the event then holds up nothing.
            int32_t user = MAX(needed_at(rebuild, index, kind), index);
            moments[user].clock =
                MAX(moments[user].clock, clock + (user > index) * event_cycles(timing, kind));
        }
    }
    VEC_EACH (block, &rebuild->cfg->blocks)
        if (block->loop >= 0)
            timeline.loop_ends[block->loop] = block->end - 1;
    return timeline;
}

// An event that is needed in the loop's next round has two stretches. Returns their number.
static unsigned find_stretches(const Timeline *timeline, int32_t index, EventKind kind,
                               Stretch stretches[2]) {
    const Cfg *cfg = timeline->rebuild->cfg;
    int32_t user = needed_at(timeline->rebuild, index, kind);
    int64_t done = timeline->moments[index].clock + event_cycles(&timeline->rebuild->timings[index], kind);
    if (user > index || user < 0) {
        stretches[0] = (Stretch){index + 1, MIN(user, index + MAX_SPAN), done};
        return 1;
    }
    const Block *block = block_at(cfg, index);
    int32_t last = block->loop < 0 ? block->end - 1 : timeline->loop_ends[block->loop];
    int32_t first = block->loop < 0 ? user : MIN(user, cfg->blocks.items[block->loop].first);
    stretches[0] = (Stretch){index + 1, MIN(last, index + MAX_SPAN), done};
    stretches[1] = (Stretch){MAX(first, user - MAX_SPAN), user,
                             done - timeline->moments[last].clock + timeline->moments[first].clock};
    return 2;
}

static unsigned cycles_left(const Stretch *stretch, const Moment *moment) {
    return stretch->done > moment->clock ? stretch->done - moment->clock : 0;
}

static void occupy(Timeline *timeline, int32_t index, EventKind kind, unsigned barrier) {
    Stretch stretches[2];
    for (unsigned i = find_stretches(timeline, index, kind, stretches); i-- > 0;)
        for (int32_t at = stretches[i].first; at <= stretches[i].last; at++) {
            Moment *moment = &timeline->moments[at];
            moment->busy_for[barrier] =
                MAX(moment->busy_for[barrier], cycles_left(&stretches[i], moment) + 1);
        }
}

static unsigned choose_barrier(const Timeline *timeline, int32_t index, EventKind kind) {
    const Rebuild *rebuild = timeline->rebuild;
    const Moment *use = &timeline->moments[needed_at(rebuild, index, kind)];
    unsigned delays[SCOREBOARD_BARRIERS] = {0}, met = 0;
    Stretch stretches[2];
    for (unsigned i = find_stretches(timeline, index, kind, stretches); i-- > 0;)
        for (int32_t at = stretches[i].first; at <= stretches[i].last; at++) {
            const Moment *moment = &timeline->moments[at];
            met |= moment->waits;
            for (unsigned waits = moment == use ? 0 : moment->waits; waits; waits &= waits - 1) {
                unsigned *delay = &delays[__builtin_ctz(waits)];
                *delay = MAX(*delay, cycles_left(&stretches[i], moment) + 1);
            }
        }
    for (unsigned barrier = 0; barrier < SCOREBOARD_BARRIERS; barrier++)
        met |= (use->busy_for[barrier] > 0) << barrier;
    // The fewer barriers are free, the more delay it is worth to leave one for the events to come.
    unsigned taken = __builtin_popcount(met);
    unsigned price = 1 + event_cycles(&rebuild->timings[index], kind) * taken * taken / 256;
    unsigned best = 0, best_cost = UINT32_MAX;
    for (unsigned barrier = 0; barrier < SCOREBOARD_BARRIERS; barrier++) {
        unsigned cost = delays[barrier] + (use->waits >> barrier & 1 ? 0 : use->busy_for[barrier]) +
                        (met >> barrier & 1 ? 0 : price) +
                        (rebuild->counted_barriers >> barrier & 1) * COUNTED_BARRIER_COST;
        cost = 2 * cost + (met >> barrier & 1 && !(use->waits >> barrier & 1));
        if (cost < best_cost) {
            best = barrier;
            best_cost = cost;
        }
    }
    return best;
}

static void allocate_barrier(Timeline *timeline, int32_t index, EventKind kind) {
    Rebuild *rebuild = timeline->rebuild;
    unsigned barrier = choose_barrier(timeline, index, kind);
    rebuild->events[index][kind].wanted = false;
    rebuild->timings[index].barriers[kind] = barrier;
    occupy(timeline, index, kind, barrier);
    timeline->moments[needed_at(rebuild, index, kind)].waits |= 1 << barrier;
}

typedef struct {
    int32_t instruction;
    EventKind kind;
} EventName;

void allocate_barriers(Rebuild *rebuild) {
    ArenaMark mark = arena_mark(rebuild->arena);
    Timeline timeline = build_timeline(rebuild);
    size_t most = EVENT_KINDS * rebuild->starters.count, served_count = 0, wanted_count = 0;
    EventName *served = NEW_RAW(rebuild->arena, EventName, most),
              *wanted = NEW_RAW(rebuild->arena, EventName, most);
    VEC_EACH (index, &rebuild->starters)
        for (int kind = EVENT_WRITE; kind >= EVENT_READ; kind--) {
            served[served_count] = wanted[wanted_count] = (EventName){*index, kind};
            served_count += rebuild->timings[*index].barriers[kind] < SCOREBOARD_BARRIERS;
            wanted_count += rebuild->events[*index][kind].wanted;
        }
    for (const EventName *event = served; event < served + served_count; event++)
        occupy(&timeline, event->instruction, event->kind,
               rebuild->timings[event->instruction].barriers[event->kind]);
    // Slow operations choose first, as they have the most to lose.
    for (int slow = true; slow >= false; slow--)
        for (const EventName *event = wanted; event < wanted + wanted_count; event++)
            if ((event_cycles(&rebuild->timings[event->instruction], event->kind) >= SLOW_CYCLES) == slow)
                allocate_barrier(&timeline, event->instruction, event->kind);
    arena_rewind(rebuild->arena, mark);
}
