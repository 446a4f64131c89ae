#include "timing/distance.h"

// Where neither of two writes can be skipped, the compiler leaves them this much closer.
enum { OVERWRITE_SLACK = 5 };

typedef struct {
    const Arch *arch;
    const Timing *earlier, *later;
    DistanceMode mode;
    Distance distance;
} Pair;

static void require(Pair *pair, unsigned cycles, Need need, Location location) {
    if (cycles > pair->distance.cycles)
        pair->distance = (Distance){cycles, need, location};
}

// Threads that take no part in an instruction leave their registers alone, but the warp has only one copy
// of a uniform register.
static bool collide(const Pair *pair, Use first, Use second) {
    return first.location == second.location &&
           (pair->mode != DISTANCE_EXCLUSIVE || belongs_to_warp(first.location));
}

static unsigned overwrite_distance(const Pair *pair, Use first, Use second) {
    const Timing *earlier = pair->earlier, *later = pair->later;
    unsigned cycles = write_after_write(pair->arch, &earlier->traits, first, second);
    if (pair->mode == DISTANCE_SAFE || belongs_to_warp(first.location))
        return cycles;
    // On Blackwell the compiler allows an asynchronous result no slack.
    if (is_blackwell(pair->arch) && second.until != AT_ISSUE)
        return cycles;
    // FP64 results are the only ones that the hardware was seen to land after a later result.
    unsigned least = MIN(cycles, first.pipe == PIPE_DOUBLE ? 2 : 1);
    if (first.location >= LOCATION_PREDICATE)
        return least;
    // On Hopper the compiler lets a guarded HADD2.F32 overwrite CS2R's result at once, and the probe agrees.
    // From sm_120, moves and choices may take that pipe too.
    if (pair->arch->sm >= 90 && first.pipe == PIPE_PAIR && (second.pipe == PIPE_FMA || pair->arch->sm >= 120))
        return least;
    bool skippable = earlier->guard != UNGUARDED || later->guard != UNGUARDED;
    return skippable && later->traits.pipe != PIPE_WIDE
               ? cycles
               : MAX(cycles, least + OVERWRITE_SLACK) - OVERWRITE_SLACK;
}

static void require_after_write(Pair *pair, Use write) {
    const Timing *earlier = pair->earlier, *later = pair->later;
    for (unsigned i = 0; i < later->read_count; i++)
        if (collide(pair, write, later->reads[i]))
            require(pair,
                    read_after_write(pair->arch, &earlier->traits, write, later->reads[i]) +
                        (pair->mode == DISTANCE_SAFE
                             ? result_margin(&earlier->traits, later->reads[i])
                             : compiler_margin(&earlier->traits, &later->traits, write, later->reads[i])),
                    NEED_RESULT, write.location);
    for (unsigned i = 0; i < later->write_count && minds_overwrites(pair->arch); i++)
        if (collide(pair, write, later->writes[i]))
            require(pair, overwrite_distance(pair, write, later->writes[i]), NEED_WRITE_ORDER,
                    write.location);
}

static void require_after_read(Pair *pair, Use read) {
    for (unsigned i = 0; i < pair->later->write_count; i++) {
        Use write = pair->later->writes[i];
        if (!collide(pair, read, write))
            continue;
        require(pair, write_after_read(pair->arch, read, write), NEED_SOURCE_READ, read.location);
        if (pair->mode == DISTANCE_SAFE && write.pipe != PIPE_TENSOR)
            require(pair, collection_cycles(&pair->earlier->traits), NEED_SOURCE_READ, read.location);
    }
}

// False for a guessed latency, and for a reader that collects its operands at an unknown time.
static bool is_known_pair(const Timing *earlier, const Timing *later) {
    return !earlier->traits.latency_is_guess &&
           !(later->traits.latency_is_guess &&
             (later->traits.pipe == PIPE_TENSOR || later->traits.asynchronous));
}

Distance required_distance(const Arch *arch, const Timing *earlier, const Timing *later, DistanceMode mode) {
    Pair pair = {arch, earlier, later, mode, {0}};
    bool safe = mode == DISTANCE_SAFE;
    if (safe || is_known_pair(earlier, later))
        for (unsigned i = 0; i < earlier->write_count; i++)
            require_after_write(&pair, earlier->writes[i]);
    // Blackwell's slow FP64 unit may follow a reader of its result's register at once.
    bool writes_late = is_blackwell(arch) && later->traits.queues[EVENT_WRITE] == QUEUE_DOUBLE;
    if (minds_overwrites(arch) && (safe || !writes_late))
        for (unsigned i = 0; i < earlier->read_count; i++)
            require_after_read(&pair, earlier->reads[i]);
    if (safe && later->traits.drains_pipes && (earlier->write_count || barriers_set(earlier)))
        require(&pair, drain_cycles(arch, earlier->latency), NEED_SETTLING, 0);
    // A DEPBAR tests its barriers later than a control code does.
    unsigned waits =
        safe ? later->waits | barrier_bit(later->counted_barrier) : later->waits & ~later->listed_waits;
    if (barriers_set(earlier) & waits & ~barrier_bit(UNIT_COUNTER))
        require(&pair, BARRIER_SETUP_CYCLES, NEED_BARRIER, 0);
    if (safe ? later->traits.role != ROLE_ARITHMETIC
             : later->traits.needs_settling &&
                   later->traits.concerns_cluster == earlier->traits.concerns_cluster)
        require(&pair, earlier->traits.settling, NEED_SETTLING, 0);
    return pair.distance;
}
