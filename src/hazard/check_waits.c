// Finds uses of a register that an asynchronous instruction may still read or write. A forward fixpoint
// tracks, for each such register, which waits would free it. waits.c solves the same problem instruction by
// instruction and shares no state or logic with this file, so that one can catch the other's mistakes.
#include "hazard/checker.h"

typedef struct {
    int32_t instruction;
    Location location;
    uint8_t kind;  // whether the register is read or written
    uint8_t until; // the event that ends the claim
    uint8_t queue, guard;
    uint8_t cover; // the barriers whose `depth` is not 0
    // How many operations on each barrier finish no sooner than this access, itself included.
    uint8_t depth[COUNTERS];
} Claim;

typedef VEC(Claim) Claims;

typedef struct {
    Checker *checker;
    Claims claims;
    uint64_t filters[EVENT_KINDS]; // cover at least the claims' locations
    Claims *at_entry;              // by block
    bool *dirty;
} Tracker;

static void refresh_filters(Tracker *tracker) {
    tracker->filters[EVENT_READ] = tracker->filters[EVENT_WRITE] = 0;
    VEC_EACH (claim, &tracker->claims)
        tracker->filters[claim->kind] |= location_filter(claim->location);
}

static void apply_waits(Tracker *tracker, const Timing *timing) {
    if (!timing->waits && timing->counted_barrier == NO_BARRIER)
        return;
    size_t kept = 0;
    VEC_EACH (claim, &tracker->claims)
        if (!(claim->cover & timing->waits) && (timing->counted_barrier == NO_BARRIER ||
                                                claim->depth[timing->counted_barrier] <= timing->count_left))
            tracker->claims.items[kept++] = *claim;
    tracker->claims.count = kept;
    refresh_filters(tracker);
}

static const char *describe_cover(const Checker *checker, const Claim *claim) {
    if (!claim->cover)
        return "and no barrier covers it";
    unsigned barrier = __builtin_ctz(claim->cover);
    if (barrier == UNIT_COUNTER)
        return arena_printf(checker->scratch, "and no %s with a count below %u lies between",
                            checker->kernel->arch->family == FAMILY_VOLTA ? "WARPGROUP.DEPBAR" : "TEXDEPBAR",
                            claim->depth[barrier]);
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
    if (timing->traits.role == ROLE_EXPORT && claim->cover)
        return "hands over";
    return NULL;
}

static void check_uses(Tracker *tracker, int32_t index) {
    Checker *checker = tracker->checker;
    const Timing *timing = &checker->timings[index];
    uint64_t written = timing->traits.role == ROLE_EXPORT ? UINT64_MAX : timing->write_filter;
    uint64_t touched[] = {[EVENT_READ] = written, [EVENT_WRITE] = written | timing->read_filter};
    if (checker->reported[index] & 1 << HAZARD_WAIT ||
        !(touched[EVENT_READ] & tracker->filters[EVENT_READ] ||
          touched[EVENT_WRITE] & tracker->filters[EVENT_WRITE]))
        return;
    VEC_EACH (claim, &tracker->claims) {
        const char *action =
            touched[claim->kind] & location_filter(claim->location) ? violation(timing, claim) : NULL;
        if (!action)
            continue;
        char name[8];
        checker_report(checker, HAZARD_WAIT, index, "%s %s, which %s may still %s, %s", action,
                       location_name(claim->location, name), checker_name(checker, claim->instruction),
                       claim->kind == EVENT_WRITE ? "write" : "read", describe_cover(checker, claim));
        return;
    }
}

// The instruction finishes no sooner than the claim, so its barriers cover that too.
static void deepen(Claim *claim, const Timing *timing) {
    for (unsigned kind = claim->until; kind < EVENT_KINDS; kind++) {
        unsigned barrier = timing->barriers[kind];
        if (barrier != NO_BARRIER && claim->depth[barrier] <= MAX_COUNT) {
            claim->depth[barrier]++;
            claim->cover |= 1 << barrier;
        }
    }
}

// Whatever frees the instruction's own claim on that register then frees the older one as well.
static bool renews(const Timing *timing, const Claim *claim) {
    if (timing->guard != UNGUARDED && timing->guard != claim->guard)
        return false;
    return claim->kind == EVENT_WRITE ? uses_location(timing->writes, timing->write_count, claim->location)
                                      : uses_location(timing->reads, timing->read_count, claim->location);
}

static void age_claims(Tracker *tracker, const Timing *timing) {
    for (size_t i = tracker->claims.count; i-- > 0;) {
        Claim *claim = &tracker->claims.items[i];
        bool follows = follows_queue(timing, claim->queue, claim->until);
        if (follows ? renews(timing, claim) : timing->traits.frees_sources && claim->queue == QUEUE_MEMORY)
            *claim = tracker->claims.items[--tracker->claims.count];
        else if (follows)
            deepen(claim, timing);
    }
}

// Claims that different waits would free stay apart. Returns whether `claims` changed. The search starts
// at `hint`, after the last match, since two lists that meet are in much the same order.
static bool merge_claim(Arena *arena, Claims *claims, const Claim *claim, size_t *hint) {
    for (size_t tried = 0, at = *hint; tried < claims->count; tried++) {
        at = at < claims->count ? at : 0;
        Claim *old = &claims->items[at++];
        if (old->location != claim->location || old->kind != claim->kind || old->until != claim->until ||
            old->queue != claim->queue || old->guard != claim->guard || old->cover & ~claim->cover)
            continue;
        *hint = at;
        bool changed = false;
        for (unsigned barrier = 0; barrier < COUNTERS; barrier++)
            if (claim->depth[barrier] < old->depth[barrier]) {
                old->depth[barrier] = claim->depth[barrier];
                changed = true;
            }
        return changed;
    }
    VEC_PUSH(arena, claims, *claim);
    return true;
}

static void add_claims(Tracker *tracker, int32_t index, EventKind kind, const Use *uses, unsigned count) {
    const Timing *timing = &tracker->checker->timings[index];

    for (const Use *use = uses; use < uses + count; use++) {
        if (use->until == AT_ISSUE)
            continue;
        Claim claim = {index,
                       use->location,
                       kind,
                       use->until,
                       use->until == kind ? timing->traits.queues[kind] : QUEUE_NONE,
                       timing->guard,
                       .cover = 0};
        deepen(&claim, timing);
        if (claim.queue == QUEUE_NONE || claim.guard != UNGUARDED)
            merge_claim(tracker->checker->scratch, &tracker->claims, &claim, &(size_t){0});
        else
            VEC_PUSH(tracker->checker->scratch, &tracker->claims, claim);
        tracker->filters[kind] |= location_filter(use->location);
    }
}

static void step(Tracker *tracker, int32_t index) {
    const Timing *timing = &tracker->checker->timings[index];
    apply_waits(tracker, timing);
    check_uses(tracker, index);
    if (timing->traits.role == ROLE_EXPORT && timing->guard == UNGUARDED)
        tracker->claims.count = 0;
    // Hand-tuned libraries lean on the latencies of the tensor operations that we cannot put a number to.
    bool untracked = timing->traits.pipe == PIPE_TENSOR && timing->traits.latency_is_guess;
    if ((timing->traits.asynchronous && !untracked) || timing->traits.frees_sources) {
        age_claims(tracker, timing);
        add_claims(tracker, index, EVENT_READ, timing->reads, timing->read_count);
        add_claims(tracker, index, EVENT_WRITE, timing->writes, timing->write_count);
    }
    if (timing->write_filter >= location_filter(LOCATION_PREDICATE))
        VEC_EACH (claim, &tracker->claims)
            if (changes_guard(timing, claim->guard))
                claim->guard = UNGUARDED;
}

static void visit_block(Tracker *tracker, int32_t number) {
    Arena *scratch = tracker->checker->scratch;
    const Block *block = &tracker->checker->cfg->blocks.items[number];
    tracker->claims.count = 0;
    VEC_EACH (claim, &tracker->at_entry[number])
        VEC_PUSH(scratch, &tracker->claims, *claim);
    refresh_filters(tracker);
    for (int32_t index = block->first; index < block->end; index++)
        step(tracker, index);
    VEC_EACH (successor, &block->successors) {
        Claims *entry = &tracker->at_entry[*successor];
        if (!entry->count && tracker->claims.count) {
            size_t count = tracker->claims.count;
            *entry =
                (Claims){arena_copy(scratch, tracker->claims.items, count * sizeof(Claim)), count, count};
            tracker->dirty[*successor] = true;
            continue;
        }
        size_t hint = 0;
        VEC_EACH (claim, &tracker->claims)
            tracker->dirty[*successor] |= merge_claim(scratch, entry, claim, &hint);
    }
}

void check_waits(Checker *checker) {
    size_t count = checker->cfg->blocks.count;
    Tracker tracker = {checker, .at_entry = NEW(checker->scratch, Claims, count),
                       .dirty = NEW_RAW(checker->scratch, bool, count)};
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
