// Finds uses of a register that an asynchronous instruction may still read or write. A forward fixpoint
// tracks, for each such register, which waits would free it. waits.c solves the same problem instruction by
// instruction and shares no state or logic with this file, so that one can catch the other's mistakes.
#include "validator/hazards/checker.h"

// An instruction's hold on one register.
typedef struct {
    int32_t instruction;
    Location location;
    bool is_write;
    uint8_t guard;   // the instruction's, while its predicate is unchanged
    Queue queue;     // whose later operations finish after it
    EventKind until; // the event that ends it
    // For each barrier, how many of its operations finish no sooner than this access, itself included. A wait
    // frees the register if it leaves fewer than that in flight.
    uint8_t depths[COUNTERS];
} Claim;

typedef VEC(Claim) Claims;

static void remove_claim(Claims *claims, size_t position) {
    claims->items[position] = claims->items[--claims->count];
}

static bool is_freed_by_waits(const Claim *claim, const Timing *timing) {
    for (unsigned barrier = 0; barrier < COUNTERS; barrier++)
        if (timing->waits & barrier_bit(barrier) && claim->depths[barrier])
            return true;
    return timing->counted_barrier != NO_BARRIER &&
           claim->depths[timing->counted_barrier] > timing->count_left;
}

static void apply_waits(Claims *claims, const Timing *timing) {
    for (size_t i = claims->count; i-- > 0;)
        if (is_freed_by_waits(&claims->items[i], timing))
            remove_claim(claims, i);
}

// The first barrier that covers the claim, or NO_BARRIER.
static unsigned covering_barrier(const Claim *claim) {
    for (unsigned barrier = 0; barrier < COUNTERS; barrier++)
        if (claim->depths[barrier])
            return barrier;
    return NO_BARRIER;
}

static const char *describe_cover(const Checker *checker, const Claim *claim) {
    unsigned barrier = covering_barrier(claim);
    if (barrier == NO_BARRIER)
        return "and no barrier covers it";
    if (barrier == UNIT_COUNTER)
        return arena_printf(checker->scratch, "and no %s with a count below %u lies between",
                            checker->kernel->arch->family == FAMILY_VOLTA ? "WARPGROUP.DEPBAR" : "TEXDEPBAR",
                            claim->depths[barrier]);
    return arena_printf(checker->scratch, "and nothing waits for barrier %u", barrier);
}

// What the instruction does to the claimed register, or NULL if that is harmless.
static const char *violation(const Timing *timing, const Claim *claim) {
    if (!belongs_to_warp(claim->location) && guards_exclude(claim->guard, timing->guard))
        return NULL;
    bool ordered = follows_queue(timing, claim->queue, claim->until);
    bool accumulates = ordered && claim->queue == QUEUE_WARPGROUP;
    if (claim->is_write && !accumulates && reads_location(timing, claim->location))
        return "reads";
    if (!ordered && writes_location(timing, claim->location))
        return "writes";
    if (timing->traits.role == ROLE_EXPORT && covering_barrier(claim) != NO_BARRIER)
        return "hands over";
    return NULL;
}

static void check_uses(Checker *checker, const Claims *claims, int32_t index) {
    VEC_EACH (claim, claims) {
        const char *action = violation(&checker->timings[index], claim);
        if (!action)
            continue;
        char name[8];
        checker_report(checker, HAZARD_WAIT, index, "%s %s, which %s may still %s, %s", action,
                       location_name(claim->location, name), checker_name(checker, claim->instruction),
                       claim->is_write ? "write" : "read", describe_cover(checker, claim));
        return;
    }
}

// Counts the events of an instruction that come no sooner than the claim's own. It reads before it writes.
static void deepen(Claim *claim, const Timing *timing) {
    for (EventKind kind = claim->until; kind < EVENT_KINDS; kind++) {
        unsigned barrier = timing->barriers[kind];
        if (barrier != NO_BARRIER && claim->depths[barrier] <= MAX_COUNT)
            claim->depths[barrier]++;
    }
}

// Whatever frees the instruction's own claim on that register then frees the older one as well.
static bool renews(const Timing *timing, const Claim *claim) {
    if (timing->guard != UNGUARDED && timing->guard != claim->guard)
        return false;
    return claim->is_write ? writes_location(timing, claim->location)
                           : reads_location(timing, claim->location);
}

// Drops the claims that the instruction renews or frees, and deepens the others that it follows.
static void age_claims(Claims *claims, const Timing *timing) {
    for (size_t i = claims->count; i-- > 0;) {
        Claim *claim = &claims->items[i];
        bool follows = follows_queue(timing, claim->queue, claim->until);
        if (follows ? renews(timing, claim) : timing->traits.frees_sources && claim->queue == QUEUE_MEMORY)
            remove_claim(claims, i);
        else if (follows)
            deepen(claim, timing);
    }
}

// Whether `old` can stand for both: it is the same hold, and every barrier that covers it covers `claim` too.
static bool can_merge(const Claim *old, const Claim *claim) {
    if (old->location != claim->location || old->is_write != claim->is_write || old->guard != claim->guard ||
        old->queue != claim->queue || old->until != claim->until)
        return false;
    for (unsigned barrier = 0; barrier < COUNTERS; barrier++)
        if (old->depths[barrier] && !claim->depths[barrier])
            return false;
    return true;
}

// Returns whether `claims` changed.
static bool add_claim(Arena *arena, Claims *claims, const Claim *claim) {
    VEC_EACH (old, claims) {
        if (!can_merge(old, claim))
            continue;
        bool changed = false;
        for (unsigned barrier = 0; barrier < COUNTERS; barrier++)
            if (claim->depths[barrier] < old->depths[barrier]) {
                old->depths[barrier] = claim->depths[barrier];
                changed = true;
            }
        return changed;
    }
    VEC_PUSH(arena, claims, *claim);
    return true;
}

static void claim_register(Checker *checker, Claims *claims, int32_t index, Use use, EventKind access) {
    const Timing *timing = &checker->timings[index];
    if (use.until == AT_ISSUE)
        return;
    Queue queue = use.until == access ? timing->traits.queues[access] : QUEUE_NONE;
    Claim claim = {index, use.location, access == EVENT_WRITE, timing->guard, queue, use.until, {0}};
    deepen(&claim, timing);
    add_claim(checker->scratch, claims, &claim);
}

static void start_operation(Checker *checker, Claims *claims, int32_t index) {
    const Timing *timing = &checker->timings[index];
    // Hand-tuned libraries lean on the latencies of the tensor operations that we cannot put a number to.
    if (timing->traits.pipe == PIPE_TENSOR && timing->traits.latency_is_guess)
        return;
    age_claims(claims, timing);
    for (unsigned i = 0; i < timing->read_count; i++)
        claim_register(checker, claims, index, timing->reads[i], EVENT_READ);
    for (unsigned i = 0; i < timing->write_count; i++)
        claim_register(checker, claims, index, timing->writes[i], EVENT_WRITE);
}

static void step(Checker *checker, Claims *claims, int32_t index) {
    const Timing *timing = &checker->timings[index];
    if (timing->waits || timing->counted_barrier != NO_BARRIER)
        apply_waits(claims, timing);
    check_uses(checker, claims, index);
    if (timing->traits.role == ROLE_EXPORT && timing->guard == UNGUARDED)
        claims->count = 0;
    if (timing->traits.asynchronous || timing->traits.frees_sources)
        start_operation(checker, claims, index);
    VEC_EACH (claim, claims)
        if (changes_guard(timing, claim->guard))
            claim->guard = UNGUARDED;
}

typedef struct {
    Claims at_entry;
    bool is_checked; // with these claims
} BlockState;

static void check_block(Checker *checker, BlockState *states, int32_t number, Claims *claims) {
    const Block *block = &checker->cfg->blocks.items[number];
    states[number].is_checked = true;
    claims->count = 0;
    VEC_EACH (claim, &states[number].at_entry)
        VEC_PUSH(checker->scratch, claims, *claim);
    for (int32_t index = block->first; index < block->end; index++)
        step(checker, claims, index);
    VEC_EACH (successor, &block->successors)
        VEC_EACH (claim, claims)
            if (add_claim(checker->scratch, &states[*successor].at_entry, claim))
                states[*successor].is_checked = false;
}

void check_waits(Checker *checker) {
    BlockState *states = NEW(checker->scratch, BlockState, checker->cfg->blocks.count);
    Claims claims = {0};
    for (bool again = true; again;) {
        again = false;
        VEC_EACH (number, &checker->cfg->order)
            if (!states[*number].is_checked) {
                check_block(checker, states, *number, &claims);
                again = true;
            }
    }
}
