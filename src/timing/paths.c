#include "timing/paths.h"

// The soonest that one walk has reached a block: while the guard still held, and after it had changed.
struct Arrival {
    uint32_t walk;
    uint8_t elapsed[2];
};

// What is known at a point of a path from the instruction `earlier`.
typedef struct {
    int32_t earlier;
    unsigned elapsed;
    uint8_t guard;   // the instruction's, while its predicate is unchanged
    uint8_t started; // the barriers of results that were asked for since
} Path;

void path_walk_begin(Arena *arena, PathWalk *walk) {
    walk->arrivals = NEW(arena, struct Arrival, walk->cfg->blocks.count);
}

static bool arrives_sooner(const PathWalk *walk, int32_t block, const Path *path) {
    struct Arrival *arrival = &walk->arrivals[block];
    if (arrival->walk != walk->walks)
        *arrival = (struct Arrival){walk->walks, {UINT8_MAX, UINT8_MAX}};
    uint8_t *soonest = &arrival->elapsed[path->guard == UNGUARDED];
    if (path->elapsed >= *soonest)
        return false;
    *soonest = path->elapsed;
    return true;
}

static void follow(const PathWalk *walk, const Block *block, int32_t index, Path path) {
    const Arch *arch = walk->kernel->arch;
    unsigned reach = walk->timings[path.earlier].reach;
    for (; index < block->end; index++) {
        const Timing *later = &walk->timings[index];
        if (path.elapsed >= reach || later->waits & path.started)
            return;
        walk->visit(walk->context,
                    &(Step){path.earlier, index, path.elapsed, guards_exclude(path.guard, later->guard)});
        if (changes_guard(later, path.guard))
            path.guard = UNGUARDED;
        // Before sm_70 the compiler knows that the wait for such a result outlasts a fixed latency.
        if (walk->counts_delays && arch->family == FAMILY_MAXWELL)
            path.started |= barrier_bit(later->barriers[EVENT_WRITE]);
        // No more than two instructions issue together.
        path.elapsed += index && !later[-1].stall ? MAX(later->stall, 1) : later->stall;
    }
    VEC_EACH (successor, &block->successors) {
        const Block *next = &walk->cfg->blocks.items[*successor];
        Path onward = path;
        if (walk->counts_delays && walk->timings[block->end - 1].traits.role >= ROLE_FENCE)
            onward.elapsed += jump_cycles(arch, next->first != block->end);
        if (onward.elapsed < reach && arrives_sooner(walk, *successor, &onward))
            follow(walk, next, next->first, onward);
    }
}

void walk_paths(PathWalk *walk, int32_t earlier) {
    const Timing *source = &walk->timings[earlier];
    uint8_t guard = changes_guard(source, source->guard) ? UNGUARDED : source->guard;
    walk->walks++;
    follow(walk, block_at(walk->cfg, earlier), earlier + 1, (Path){earlier, source->stall, guard, 0});
}
