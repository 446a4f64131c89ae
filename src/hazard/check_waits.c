// Finds uses of a register that an asynchronous instruction may still read or write. A forward fixpoint
// tracks, for each such register, which waits would free it. waits.c solves the same problem instruction by
// instruction and shares no state or logic with this file, so that one can catch the other's mistakes.
#include "hazard/checker.h"

// A byte for each counter, from the lowest. No byte has its top bit set, so all can be worked on at once.
typedef uint64_t Counts;
#define EACH_COUNTER(value) (UINT64_C(0x01010101010101) * (value))

// The location filters of registers that must not be written, and of those that must not be read either.
typedef uint64_t Filters __attribute__((vector_size(16)));
enum { NO_WRITE, NO_READ };

// A queue, and the event in it that ends a claim, as a small number.
typedef uint8_t Order;

typedef struct {
    Filters filters;
    // How many operations on each barrier finish no sooner than this access, itself included. A barrier
    // covers the claim if that is not 0.
    Counts depths;
    union {
        struct {
            uint16_t location : 15;
            uint16_t is_write : 1; // whether the register is read or written
            Order order;
            uint8_t guard;
        };
        uint32_t identity;
    };
    int32_t instruction;
} Claim;

typedef VEC(Claim) Claims;

typedef struct {
    Checker *checker;
    Claims claims;
    Filters filters;       // of at least the claims
    uint64_t guard_filter; // of at least the predicates in their guards
    Claims *at_entry;      // by block
    bool *dirty;
} Tracker;

static Order order_of(Queue queue, EventKind until) {
    return queue * EVENT_KINDS + until;
}

static Queue queue_of(const Claim *claim) {
    return claim->order / EVENT_KINDS;
}

static EventKind until_of(const Claim *claim) {
    return claim->order % EVENT_KINDS;
}

static unsigned depth_on(const Claim *claim, unsigned barrier) {
    return claim->depths >> 8 * barrier & 0xff;
}

// The top bit of the byte of each barrier that covers the claim.
static Counts cover_of(const Claim *claim) {
    return (claim->depths + EACH_COUNTER(0x7f)) & EACH_COUNTER(0x80);
}

// For UNGUARDED this is the filter of PT, which nothing writes.
static uint64_t filter_of_guard(uint8_t guard) {
    return location_filter(LOCATION_PREDICATE) << guard / 2 % 8;
}

static void apply_waits(Tracker *tracker, const Timing *timing) {
    // The product moves each bit to its own byte.
    Counts waited = (timing->waits & 0x7f) * UINT64_C(0x40810204081) & EACH_COUNTER(1);
    // A depth beyond what a wait leaves pending carries into the top bit of its byte when this is added.
    Counts margins = waited * 0x7f | (Counts)(0x7f - MIN(timing->count_left, 0x7f))
                                         << 8 * timing->counted_barrier;
    Filters filters = {0};
    Claim *kept = tracker->claims.items, *end = kept + tracker->claims.count;
    for (const Claim *next = kept; next < end; next++) {
        uint64_t stays = -(uint64_t) !((next->depths + margins) & EACH_COUNTER(0x80));
        filters |= next->filters & stays;
        *kept = *next;
        kept += stays & 1;
    }
    tracker->claims.count = kept - tracker->claims.items;
    tracker->filters = filters;
}

static const char *describe_cover(const Checker *checker, const Claim *claim) {
    if (!claim->depths)
        return "and no barrier covers it";
    unsigned barrier = __builtin_ctzll(claim->depths) / 8;
    if (barrier == UNIT_COUNTER)
        return arena_printf(checker->scratch, "and no %s with a count below %u lies between",
                            checker->kernel->arch->family == FAMILY_VOLTA ? "WARPGROUP.DEPBAR" : "TEXDEPBAR",
                            depth_on(claim, barrier));
    return arena_printf(checker->scratch, "and nothing waits for barrier %u", barrier);
}

// What the instruction does to the claimed register, or NULL if that is harmless.
static const char *violation(const Timing *timing, const Claim *claim) {
    if (!belongs_to_warp(claim->location) && guards_exclude(claim->guard, timing->guard))
        return NULL;
    bool ordered = follows_queue(timing, queue_of(claim), until_of(claim));
    if (claim->is_write && !(ordered && queue_of(claim) == QUEUE_WARPGROUP) &&
        reads_location(timing, claim->location))
        return "reads";
    if (!ordered && writes_location(timing, claim->location))
        return "writes";
    if (timing->traits.role == ROLE_EXPORT && claim->depths)
        return "hands over";
    return NULL;
}

__attribute__((noinline)) static void check_uses(Tracker *tracker, int32_t index) {
    Checker *checker = tracker->checker;
    const Timing *timing = &checker->timings[index];
    uint64_t written = timing->traits.role == ROLE_EXPORT ? UINT64_MAX : timing->write_filter;
    if (checker->reported[index] & 1 << HAZARD_WAIT)
        return;
    VEC_EACH (claim, &tracker->claims) {
        const char *action =
            (written & claim->filters[NO_WRITE]) | (timing->read_filter & claim->filters[NO_READ])
                ? violation(timing, claim)
                : NULL;
        if (!action)
            continue;
        char name[8];
        checker_report(checker, HAZARD_WAIT, index, "%s %s, which %s may still %s, %s", action,
                       location_name(claim->location, name), checker_name(checker, claim->instruction),
                       claim->is_write ? "write" : "read", describe_cover(checker, claim));
        return;
    }
}

static Counts one_on(unsigned barrier) {
    return (Counts)1 << 8 * barrier & EACH_COUNTER(1); // nothing for NO_BARRIER
}

// What an instruction adds to the depths of a claim that finishes no later, by the event that ends the claim.
typedef struct {
    Counts until[EVENT_KINDS];
} Deepening;

// A depth stops at MAX_COUNT + 1: once that bit is set, the ones below it are cleared.
_Static_assert(MAX_COUNT == 63, "MAX_COUNT + 1 is one bit, below the top of a byte");
static Counts deepen(Counts depths, Counts more) {
    depths += more;
    return depths & ~((depths / (MAX_COUNT + 1) & EACH_COUNTER(1)) * MAX_COUNT);
}

// Whatever frees the instruction's own claim on that register then frees the older one as well.
static bool renews(const Timing *timing, const Claim *claim) {
    if (timing->guard != UNGUARDED && timing->guard != claim->guard)
        return false;
    return claim->is_write ? writes_location(timing, claim->location)
                           : reads_location(timing, claim->location);
}

// Drops the claims that the instruction renews or frees, and deepens the others that it follows.
static void age_claims(Tracker *tracker, const Timing *timing, const Deepening *deepening) {
    Claim *first = tracker->claims.items, *end = first + tracker->claims.count;
    const uint8_t *queues = timing->traits.queues;
    uint64_t followed = (UINT64_C(1) << order_of(queues[EVENT_READ], EVENT_READ) |
                         UINT64_C(1) << order_of(queues[EVENT_WRITE], EVENT_WRITE)) &
                        UINT64_MAX << order_of(QUEUE_NONE + 1, 0);
    uint64_t used = timing->read_filter | timing->write_filter;
    for (Claim *claim = end; claim > first;) {
        claim--;
        uint64_t follows = -(followed >> claim->order & 1);
        claim->depths = deepen(claim->depths, deepening->until[until_of(claim)] & follows);
        if ((claim->filters[NO_WRITE] & used & follows && renews(timing, claim)) ||
            (timing->traits.frees_sources && !follows && queue_of(claim) == QUEUE_MEMORY))
            *claim = *--end;
    }
    tracker->claims.count = end - first;
}

static Counts least_depths(Counts a, Counts b) {
    Counts b_is_least = (((a | EACH_COUNTER(0x80)) - b) >> 7 & EACH_COUNTER(1)) * 0xff;
    return (b & b_is_least) | (a & ~b_is_least);
}

// Claims that different waits would free stay apart. Returns whether `claims` changed. The search starts
// at `hint`, after the last match, since two lists that meet are in much the same order.
static inline bool merge_claim(Arena *arena, Claims *claims, const Claim *claim, size_t *hint) {
    for (size_t tried = 0, at = *hint; tried < claims->count; tried++) {
        at = at < claims->count ? at : 0;
        Claim *old = &claims->items[at++];
        if (old->identity != claim->identity || cover_of(old) & ~cover_of(claim))
            continue;
        *hint = at;
        Counts before = old->depths;
        old->depths = least_depths(before, claim->depths);
        return old->depths != before;
    }
    VEC_PUSH(arena, claims, *claim);
    return true;
}

// The list must have room for them.
static inline void add_claims(Tracker *tracker, const Timing *timing, const Deepening *deepening,
                              EventKind kind, const Use *uses, unsigned count) {
    Claims *claims = &tracker->claims;
    int32_t index = (int32_t)(timing - tracker->checker->timings);
    uint8_t guard = timing->guard, own_queue = timing->traits.queues[kind];
    for (const Use *use = uses; use < uses + count; use++) {
        if (use->until == AT_ISSUE)
            continue;
        Queue queue = use->until == kind ? own_queue : QUEUE_NONE;
        uint64_t filter = location_filter(use->location);
        Filters filters = {filter, kind == EVENT_WRITE ? filter : 0};
        Claim *claim = &claims->items[claims->count];
        *claim = (Claim){filters,
                         deepening->until[use->until],
                         {{use->location, kind, order_of(queue, use->until), guard}},
                         index};
        bool may_repeat =
            tracker->filters[NO_WRITE] & filter & -(uint64_t)((queue == QUEUE_NONE) | (guard != UNGUARDED));
        if (may_repeat)
            merge_claim(tracker->checker->scratch, claims, claim, &(size_t){0});
        else
            claims->count++;
        tracker->filters |= filters;
    }
}

static void start_operation(Tracker *tracker, const Timing *timing) {
    // Hand-tuned libraries lean on the latencies of the tensor operations that we cannot put a number to.
    if (timing->traits.pipe == PIPE_TENSOR && timing->traits.latency_is_guess)
        return;
    Counts on_write = one_on(timing->barriers[EVENT_WRITE]);
    Deepening deepening = {
        {[EVENT_READ] = one_on(timing->barriers[EVENT_READ]) + on_write, [EVENT_WRITE] = on_write}};
    age_claims(tracker, timing, &deepening);
    VEC_RESERVE(tracker->checker->scratch, &tracker->claims,
                (size_t)timing->read_count + timing->write_count);
    tracker->guard_filter |= filter_of_guard(timing->guard);
    add_claims(tracker, timing, &deepening, EVENT_READ, timing->reads, timing->read_count);
    add_claims(tracker, timing, &deepening, EVENT_WRITE, timing->writes, timing->write_count);
}

__attribute__((noinline)) static void forget_guards(Tracker *tracker, const Timing *timing) {
    tracker->guard_filter = 0;
    VEC_EACH (claim, &tracker->claims) {
        if (changes_guard(timing, claim->guard))
            claim->guard = UNGUARDED;
        tracker->guard_filter |= filter_of_guard(claim->guard);
    }
}

static inline void step(Tracker *tracker, const Timing *timing) {
    if (timing->waits || timing->counted_barrier != NO_BARRIER)
        apply_waits(tracker, timing);
    if ((timing->write_filter & tracker->filters[NO_WRITE]) |
            (timing->read_filter & tracker->filters[NO_READ]) ||
        timing->traits.role == ROLE_EXPORT) {
        check_uses(tracker, (int32_t)(timing - tracker->checker->timings));
        if (timing->traits.role == ROLE_EXPORT && timing->guard == UNGUARDED)
            tracker->claims.count = 0;
    }
    if (timing->traits.asynchronous || timing->traits.frees_sources)
        start_operation(tracker, timing);
    if (timing->write_filter & tracker->guard_filter)
        forget_guards(tracker, timing);
}

static void enter_block(Tracker *tracker, const Claims *at_entry) {
    Filters filters = {0};
    uint64_t guard_filter = 0;
    tracker->claims.count = 0;
    VEC_RESERVE(tracker->checker->scratch, &tracker->claims, at_entry->count);
    Claim *copy = tracker->claims.items;
    for (size_t i = 0, count = tracker->claims.count = at_entry->count; i < count; i++) {
        copy[i] = at_entry->items[i];
        filters |= copy[i].filters;
        guard_filter |= filter_of_guard(copy[i].guard);
    }
    tracker->filters = filters;
    tracker->guard_filter = guard_filter;
}

static void visit_block(Tracker *tracker, int32_t number) {
    Arena *scratch = tracker->checker->scratch;
    const Block *block = &tracker->checker->cfg->blocks.items[number];
    enter_block(tracker, &tracker->at_entry[number]);
    const Timing *timings = tracker->checker->timings, *end = timings + block->end;
    for (const Timing *timing = timings + block->first; timing < end; timing++)
        step(tracker, timing);
    size_t count = tracker->claims.count;
    for (size_t i = 0; count && i < block->successors.count; i++) {
        int32_t successor = block->successors.items[i];
        Claims *entry = &tracker->at_entry[successor];
        if (!entry->count) {
            *entry =
                (Claims){arena_copy(scratch, tracker->claims.items, count * sizeof(Claim)), count, count};
            tracker->dirty[successor] = true;
            continue;
        }
        size_t hint = 0;
        VEC_EACH (claim, &tracker->claims)
            tracker->dirty[successor] |= merge_claim(scratch, entry, claim, &hint);
    }
}

void check_waits(Checker *checker) {
    size_t count = checker->cfg->blocks.count;
    Tracker tracker = {checker, .at_entry = NEW(checker->scratch, Claims, count),
                       .dirty = NEW_RAW(checker->scratch, bool, count)};
    VEC_RESERVE(checker->scratch, &tracker.claims, 64); // so that it is never NULL
    memset(tracker.dirty, true, count);
    for (bool again = true; again;) {
        again = false;
        VEC_EACH (block, &checker->cfg->order)
            if (tracker.dirty[*block]) {
                tracker.dirty[*block] = false;
                visit_block(&tracker, *block);
                again = true;
            }
    }
}
