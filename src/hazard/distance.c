#include "hazard/distance.h"

static void require(Distance *distance, unsigned cycles, Need need, Location location) {
    if (cycles > distance->cycles)
        *distance = (Distance){cycles, need, location};
}

// Threads that take no part in an instruction leave their registers alone, but the warp has only one copy
// of a uniform register.
static bool may_collide(Location location, DistanceMode mode) {
    return mode != DISTANCE_EXCLUSIVE || belongs_to_warp(location);
}

// The compiler keeps the whole distance between two writes only where one of them may be skipped.
static unsigned overwrite_slack(const Timing *earlier, const Timing *later, DistanceMode mode) {
    bool skippable = earlier->guard != UNGUARDED || later->guard != UNGUARDED;
    return mode == DISTANCE_SAFE || (skippable && later->traits.pipe != PIPE_WIDE) ? 0 : OVERWRITE_SLACK;
}

static void require_result(const Arch *arch, const Timing *earlier, const Timing *later, Use write,
                           Distance *distance) {
    for (const Use *end = later->writes; end > later->reads; end -= READ_GROUP) {
        const Use *group = end - READ_GROUP;
        for (unsigned matches = reads_in_group(group, write.location); matches; matches &= matches - 1)
            require(distance, read_after_write(arch, &earlier->traits, write, group[__builtin_ctz(matches)]),
                    NEED_RESULT, write.location);
    }
}

static void require_after_write(const Arch *arch, const Timing *earlier, const Timing *later,
                                DistanceMode mode, Distance *distance) {
    bool may_overwrite = minds_overwrites(arch) && earlier->write_filter & later->write_filter;
    for (const Use *write = earlier->writes; write < earlier->writes + earlier->write_count; write++) {
        if (!may_collide(write->location, mode))
            continue;
        require_result(arch, earlier, later, *write, distance);
        if (!may_overwrite || (mode != DISTANCE_SAFE && write->location >= LOCATION_PREDICATE))
            continue;
        for (unsigned i = 0; i < later->write_count; i++)
            if (later->writes[i].location == write->location) {
                unsigned cycles = write_after_write(arch, &earlier->traits, *write, later->writes[i]);
                require(distance, cycles - MIN(cycles, overwrite_slack(earlier, later, mode)),
                        NEED_WRITE_ORDER, write->location);
            }
    }
}

static void require_after_read(const Arch *arch, const Timing *earlier, const Timing *later,
                               DistanceMode mode, Distance *distance) {
    unsigned collection = mode == DISTANCE_SAFE ? collection_cycles(&earlier->traits) : 0;
    if (distance->cycles >= MAX(collection, LONGEST_WRITE_AFTER_READ))
        return;
    for (const Use *read = earlier->reads; read < earlier->reads + earlier->read_count; read++)
        for (const Use *write = later->writes; write < later->writes + later->write_count; write++)
            if (read->location == write->location && may_collide(read->location, mode)) {
                unsigned cycles = write_after_read(arch, *read, *write);
                require(distance, MAX(cycles, write->pipe != PIPE_TENSOR ? collection : 0), NEED_SOURCE_READ,
                        read->location);
            }
}

// False for a guessed latency, and for a reader that collects its operands at an unknown time.
static bool is_known_pair(const Timing *earlier, const Timing *later) {
    return !earlier->traits.latency_is_guess &&
           !(later->traits.latency_is_guess &&
             (later->traits.pipe == PIPE_TENSOR || later->traits.asynchronous));
}

Distance related_distance(const Arch *arch, const Timing *earlier, const Timing *later, DistanceMode mode,
                          unsigned elapsed) {
    Distance distance = {.cycles = elapsed};
    bool safe = mode == DISTANCE_SAFE;
    if (earlier->write_filter & (later->read_filter | later->write_filter) &&
        (safe || is_known_pair(earlier, later)))
        require_after_write(arch, earlier, later, mode, &distance);
    if (safe && later->traits.drains_pipes && (earlier->write_count || barriers_set(earlier)))
        require(&distance, drain_cycles(arch, earlier->reach), NEED_SETTLING, 0);
    if (minds_overwrites(arch) && earlier->read_filter & later->write_filter)
        require_after_read(arch, earlier, later, mode, &distance);
    // A DEPBAR tests its barriers later than a control code does.
    unsigned waits =
        safe ? later->waits | barrier_bit(later->counted_barrier) : later->waits & ~later->listed_waits;
    if (barriers_set(earlier) & waits & ~(1U << UNIT_COUNTER))
        require(&distance, BARRIER_SETUP_CYCLES, NEED_BARRIER, 0);
    if (safe ? later->traits.role != ROLE_ARITHMETIC : later->traits.pipe == PIPE_MEMORY)
        require(&distance, earlier->traits.settling, NEED_SETTLING, 0);
    return distance;
}

// The soonest that a block was reached from an instruction, with and without its guard still valid.
struct BlockVisit {
    int32_t from; // the instruction's index, plus one
    uint8_t elapsed[2];
};

void path_walk_begin(Arena *arena, PathWalk *walk) {
    walk->visits = NEW(arena, struct BlockVisit, walk->cfg->blocks.count);
}

// What is known at a point of a path from the instruction `earlier`.
typedef struct {
    int32_t earlier;
    unsigned elapsed;
    bool safe;
    uint8_t guard;   // the instruction's, while its predicate is unchanged
    uint8_t started; // the barriers of results that were asked for since
} Path;

static bool is_sooner_visit(const PathWalk *walk, int32_t block, const Path *path) {
    struct BlockVisit *visit = &walk->visits[block];
    if (visit->from != path->earlier + 1)
        *visit = (struct BlockVisit){path->earlier + 1, {UINT8_MAX, UINT8_MAX}};
    uint8_t *soonest = &visit->elapsed[path->guard == UNGUARDED];
    if (path->elapsed >= *soonest)
        return false;
    *soonest = path->elapsed;
    return true;
}

static void follow(const PathWalk *walk, const Block *block, int32_t index, Path path) {
    const Timing *source = &walk->timings[path.earlier];
    for (; index < block->end; index++) {
        const Timing *later = &walk->timings[index];
        // Before sm_70 the compiler knows that the wait for such a result outlasts a fixed latency.
        if (path.elapsed >= source->reach || (!path.safe && later->waits & path.started))
            return;
        DistanceMode mode = path.safe                                  ? DISTANCE_SAFE
                            : guards_exclude(path.guard, later->guard) ? DISTANCE_EXCLUSIVE
                                                                       : DISTANCE_LEAST;
        Distance required = required_distance(walk->kernel->arch, source, later, mode, path.elapsed);
        if (required.cycles > path.elapsed)
            walk->report(walk->context, &(Shortfall){path.earlier, index, path.elapsed, required});
        if (changes_guard(later, path.guard))
            path.guard = UNGUARDED;
        if (walk->kernel->arch->family == FAMILY_MAXWELL)
            path.started |= barrier_bit(later->barriers[EVENT_WRITE]);
        // No more than two instructions issue together.
        path.elapsed += index && !later[-1].stall ? MAX(later->stall, 1) : later->stall;
    }
    VEC_EACH (successor, &block->successors) {
        const Block *next = &walk->cfg->blocks.items[*successor];
        Path onward = path;
        if (!path.safe && walk->timings[block->end - 1].traits.role >= ROLE_FENCE)
            onward.elapsed += jump_cycles(walk->kernel->arch, next->first != block->end);
        if (onward.elapsed < source->reach && is_sooner_visit(walk, *successor, &onward))
            follow(walk, next, next->first, onward);
    }
}

void find_shortfalls(const PathWalk *walk, int32_t earlier, bool safe) {
    const Timing *source = &walk->timings[earlier];
    if (source->stall < source->reach)
        follow(walk, block_at(walk->cfg, earlier), earlier + 1,
               (Path){earlier, source->stall, safe,
                      changes_guard(source, source->guard) ? UNGUARDED : source->guard, 0});
}
