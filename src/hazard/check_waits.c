// Finds uses of a register that an asynchronous instruction may still read or write. A forward fixpoint
// tracks, for each such register, which waits would free it. waits.c solves the same problem instruction by
// instruction and shares no state or logic with this file, so that one can catch the other's mistakes.
#include "hazard/checker.h"

// A byte for each counter, from the lowest. No byte has its top bit set, so all can be worked on at once.
typedef uint64_t Counts;
#define EACH_COUNTER(value) (UINT64_C(0x01010101010101) * (value))

typedef struct {
    // How many operations on each barrier finish no sooner than this access, itself included. A barrier
    // covers the claim if that is not 0.
    Counts depths;
    union {
        struct {
            Location location;
            uint8_t kind;  // whether the register is read or written
            uint8_t until; // the event that ends the claim
            uint8_t queue, guard;
            uint8_t filter_bit, guard_filter_bit; // see location_filter_bit
        };
        uint64_t identity;
    };
    int32_t instruction;
} Claim;

typedef VEC(Claim) Claims;

// They hold at least the claims' locations, and the predicates of their guards.
typedef struct {
    uint64_t written, used, guards;
} Filters;

typedef struct {
    Checker *checker;
    Claims claims;
    Filters filters;
    Claims *at_entry; // by block
    bool *dirty;
} Tracker;

static unsigned depth_on(const Claim *claim, unsigned barrier) {
    return claim->depths >> 8 * barrier & 0xff;
}

// The top bit of the byte of each barrier that covers the claim.
static Counts cover_of(const Claim *claim) {
    return (claim->depths + EACH_COUNTER(0x7f)) & EACH_COUNTER(0x80);
}

static void set_guard(Claim *claim, uint8_t guard) {
    claim->guard = guard;
    // For UNGUARDED this is the bit of PT, which nothing writes.
    claim->guard_filter_bit = location_filter_bit(LOCATION_PREDICATE + guard / 2 % 8);
}

static inline void add_to_filters(Filters *filters, const Claim *claim, bool counts) {
    uint64_t filter = (uint64_t)counts << claim->filter_bit;
    filters->used |= filter;
    filters->written |= filter & -(uint64_t)(claim->kind == EVENT_WRITE);
    filters->guards |= (uint64_t)counts << claim->guard_filter_bit;
}

static void apply_waits(Tracker *tracker, const Timing *timing) {
    // A depth beyond what a wait leaves pending carries into the top bit of its byte when this is added.
    Counts waited = (timing->waits & 0x7f) * UINT64_C(0x40810204081) & EACH_COUNTER(1);
    Counts margins = waited * 0x7f | (Counts)(0x7f - MIN(timing->count_left, 0x7f))
                                         << 8 * timing->counted_barrier;
    Filters filters = {0};
    Claim *kept = tracker->claims.items, *end = kept + tracker->claims.count;
    for (const Claim *next = kept; next < end; next++) {
        bool stays = !((next->depths + margins) & EACH_COUNTER(0x80));
        add_to_filters(&filters, next, stays);
        *kept = *next;
        kept += stays;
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
    bool ordered = follows_queue(timing, claim->queue, claim->until);
    if (claim->kind == EVENT_WRITE && !(ordered && claim->queue == QUEUE_WARPGROUP) &&
        uses_location(timing->reads, timing->read_count, claim->location))
        return "reads";
    if (!ordered && uses_location(timing->writes, timing->write_count, claim->location))
        return "writes";
    if (timing->traits.role == ROLE_EXPORT && claim->depths)
        return "hands over";
    return NULL;
}

__attribute__((noinline)) static void check_uses(Tracker *tracker, int32_t index) {
    Checker *checker = tracker->checker;
    const Timing *timing = &checker->timings[index];
    uint64_t written = timing->traits.role == ROLE_EXPORT ? UINT64_MAX : timing->write_filter;
    uint64_t touched[] = {[EVENT_READ] = written, [EVENT_WRITE] = written | timing->read_filter};
    if (checker->reported[index] & 1 << HAZARD_WAIT)
        return;
    VEC_EACH (claim, &tracker->claims) {
        const char *action = touched[claim->kind] >> claim->filter_bit & 1 ? violation(timing, claim) : NULL;
        if (!action)
            continue;
        char name[8];
        checker_report(checker, HAZARD_WAIT, index, "%s %s, which %s may still %s, %s", action,
                       location_name(claim->location, name), checker_name(checker, claim->instruction),
                       claim->kind == EVENT_WRITE ? "write" : "read", describe_cover(checker, claim));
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

// A depth stops at MAX_COUNT + 1, which is a single bit.
static Counts deepen(Counts depths, Counts more) {
    depths += more;
    return depths & ~((depths / (MAX_COUNT + 1) & EACH_COUNTER(1)) * MAX_COUNT);
}

// Whatever frees the instruction's own claim on that register then frees the older one as well.
static bool renews(const Timing *timing, const Claim *claim) {
    if (timing->guard != UNGUARDED && timing->guard != claim->guard)
        return false;
    return claim->kind == EVENT_WRITE ? uses_location(timing->writes, timing->write_count, claim->location)
                                      : uses_location(timing->reads, timing->read_count, claim->location);
}

static void age_claims(Tracker *tracker, const Timing *timing, const Deepening *deepening) {
    Claim *first = tracker->claims.items, *end = first + tracker->claims.count;
    uint64_t renewable[] = {[EVENT_READ] = timing->read_filter, [EVENT_WRITE] = timing->write_filter};
    bool frees_sources = timing->traits.frees_sources;
    for (Claim *claim = end; claim > first;) {
        claim--;
        bool follows = (claim->queue != QUEUE_NONE) & (timing->traits.queues[claim->until] == claim->queue);
        claim->depths = deepen(claim->depths, deepening->until[claim->until] & -(Counts)follows);
        if (((renewable[claim->kind] >> claim->filter_bit & follows) | frees_sources) &&
            (follows ? renews(timing, claim) : claim->queue == QUEUE_MEMORY))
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

static inline void add_claims(Tracker *tracker, const Timing *timing, const Deepening *deepening,
                              EventKind kind, const Use *uses, unsigned count) {
    Arena *scratch = tracker->checker->scratch;
    for (const Use *use = uses; use < uses + count; use++) {
        if (use->until == AT_ISSUE)
            continue;
        Claim claim = {deepening->until[use->until],
                       .location = use->location,
                       .kind = kind,
                       .until = use->until,
                       .queue = use->until == kind ? timing->traits.queues[kind] : QUEUE_NONE,
                       .filter_bit = location_filter_bit(use->location),
                       .instruction = (int32_t)(timing - tracker->checker->timings)};
        set_guard(&claim, timing->guard);
        if (tracker->filters.used >> claim.filter_bit & 1 &
            (claim.queue == QUEUE_NONE || claim.guard != UNGUARDED))
            merge_claim(scratch, &tracker->claims, &claim, &(size_t){0});
        else
            VEC_PUSH(scratch, &tracker->claims, claim);
        add_to_filters(&tracker->filters, &claim, true);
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
    add_claims(tracker, timing, &deepening, EVENT_READ, timing->reads, timing->read_count);
    add_claims(tracker, timing, &deepening, EVENT_WRITE, timing->writes, timing->write_count);
}

static void forget_guards(Tracker *tracker, const Timing *timing) {
    tracker->filters.guards = 0;
    VEC_EACH (claim, &tracker->claims) {
        if (changes_guard(timing, claim->guard))
            set_guard(claim, UNGUARDED);
        add_to_filters(&tracker->filters, claim, true);
    }
}

static inline void step(Tracker *tracker, const Timing *timing) {
    const Filters *filters = &tracker->filters;
    if (timing->waits | (timing->counted_barrier ^ NO_BARRIER))
        apply_waits(tracker, timing);
    if ((timing->write_filter & filters->used) | (timing->read_filter & filters->written) ||
        timing->traits.role == ROLE_EXPORT) {
        check_uses(tracker, (int32_t)(timing - tracker->checker->timings));
        if (timing->traits.role == ROLE_EXPORT && timing->guard == UNGUARDED)
            tracker->claims.count = 0;
    }
    if (timing->traits.asynchronous || timing->traits.frees_sources)
        start_operation(tracker, timing);
    if (timing->write_filter & filters->guards)
        forget_guards(tracker, timing);
}

static void visit_block(Tracker *tracker, int32_t number) {
    Arena *scratch = tracker->checker->scratch;
    const Block *block = &tracker->checker->cfg->blocks.items[number];
    const Claims *at_entry = &tracker->at_entry[number];
    Filters filters = {0};
    tracker->claims.count = 0;
    VEC_RESERVE(scratch, &tracker->claims, at_entry->count);
    for (size_t i = 0; i < at_entry->count; i++) {
        tracker->claims.items[i] = at_entry->items[i];
        add_to_filters(&filters, &at_entry->items[i], true);
    }
    tracker->claims.count = at_entry->count;
    tracker->filters = filters;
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
    VEC_RESERVE(checker->scratch, &tracker.claims, 64);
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
