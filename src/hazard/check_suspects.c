// Finds the few instructions whose stalls are worth checking path by path. One forward walk over each block
// keeps, for each register, the time from which each pipe may use it. That overstates some distances, so it
// only clears instructions: the exact rules of distance.c judge the rest.
#include "hazard/checker.h"
#include "hazard/distance.h"

// A lane for reads by each pipe, and one for writes by each. The last pipes share theirs, to fill a cache
// line.
enum { LANES = 32, LAST_WRITE_LANE = LANES - 1 };
enum { READ_LANES = PIPE_TO_UNIFORM }; // before sm_70, which has no such pipe
// Times are small, so the walk takes a stretch of instructions at a time, and now and then starts from zero.
enum { MAX_STRETCH = 256, LATEST_START = 16000, LONG_AGO = -16000 };
enum { FILES = 5 }; // general and uniform registers, their predicates, and the condition code

typedef int16_t Time;

// The distances around a result from one pipe in one register file.
typedef struct {
    alignas(16) Time after[LANES];
    Time after_read; // of the same register, by any pipe
    uint8_t write_lane;
} Rule;

typedef struct {
    alignas(64) Time ready[UNUSED_WRITE + 1][LANES];
    Time last_read[UNUSED_WRITE + 1];
} Scoreboard;

typedef struct {
    Scoreboard board;
    const Arch *arch;
    const Timing *timings;
    bool *suspects;
    bool is_clear; // the stretch has no suspect, but for those whose latencies outlast it
    int now;
    uint8_t file_starts[UNUSED_WRITE / 8 + 1]; // in `rules`, by location / 8
    bool has_rule[FILES * PIPE_COUNT];         // each is worked out when it is first needed
    Rule rules[FILES * PIPE_COUNT];
} Screen;

static unsigned write_lane(unsigned pipe) {
    return MIN(PIPE_COUNT + pipe, LAST_WRITE_LANE);
}

__attribute__((noinline)) static void add_rule(Screen *screen, size_t number, Use result) {
    Rule *rule = &screen->rules[number];
    screen->has_rule[number] = true;
    *rule = (Rule){.after_read = (Time)longest_write_after_read(screen->arch, result),
                   .write_lane = write_lane(result.pipe)};
    if (result.pipe == PIPE_TENSOR) // its distances depend on its shape, so it is always a suspect
        return;
    ResultDistances distances;
    result_distances(screen->arch, result.location, result.pipe, &distances);
    for (unsigned pipe = 0; pipe < PIPE_COUNT; pipe++)
        rule->after[pipe] = distances.to_read[pipe];
    // The checker does not order two writes of a predicate.
    for (unsigned pipe = 0; pipe < PIPE_COUNT && result.location < LOCATION_PREDICATE; pipe++)
        rule->after[write_lane(pipe)] = MAX(rule->after[write_lane(pipe)], distances.to_write[pipe]);
}

static inline const Rule *rule_for(Screen *screen, const Use *write) {
    size_t number = (size_t)screen->file_starts[write->location / 8] + write->pipe;
    if (__builtin_expect(!screen->has_rule[number], false))
        add_rule(screen, number, *write);
    return &screen->rules[number];
}

static inline void postpone(Time *restrict ready, const Time *restrict distances, Time issue,
                            unsigned lanes) {
#pragma GCC unroll 4 // unrolled completely, it would not be vectorised
    for (unsigned lane = 0; lane < lanes; lane++) {
        Time held = ready[lane], time = (Time)(issue + distances[lane]);
        ready[lane] = MAX(held, time);
    }
}

static void suspect(Screen *screen, const Timing *timing) {
    screen->suspects[timing - screen->timings] = true;
    screen->is_clear = false;
}

// The instructions from `first` on that `later` may follow too soon. Since no more than two issue together,
// few are near enough.
__attribute__((noinline)) static void suspect_earlier(Screen *screen, const Timing *first,
                                                      const Timing *later) {
    const Timing *farthest = later - MIN(later - first, 2L * LONGEST_REACH), *earlier = later;
    for (unsigned elapsed = 0; earlier > farthest && elapsed < LONGEST_REACH;) {
        elapsed += (--earlier)->stall;
        if (elapsed < earlier->reach &&
            elapsed < required_distance(screen->arch, earlier, later, DISTANCE_LEAST, elapsed).cycles)
            suspect(screen, earlier);
    }
}

// The instructions whose latencies outlast the stretch.
static void suspect_unfinished(Screen *screen, const Timing *first, const Timing *end) {
    for (unsigned elapsed = 0; end > first && elapsed < LONGEST_REACH;) {
        elapsed += (--end)->stall;
        screen->suspects[end - screen->timings] |= elapsed < end->reach;
    }
}

// Notes the instruction's uses, and returns when it could make them all.
static inline int note_uses(Screen *screen, const Timing *timing, int now, int slack, bool overwrites) {
    Scoreboard *board = &screen->board;
    int ready = 0;
    const Use *read = timing->writes;
    do {
        for (unsigned i = 0; i < READ_GROUP; i++) {
            read--;
            int time = board->ready[read->location][read->pipe];
            ready = MAX(ready, time);
        }
    } while (__builtin_expect(read > timing->reads, false));

    // The checker skips the distances of a result whose latency is a guess.
    Time issue = (Time)(timing->traits.latency_is_guess ? LONG_AGO : now);
    const Use *write = timing->writes, *end = write + timing->write_count;
    do {
        const Rule *rule = rule_for(screen, write);
        Time *lanes = board->ready[write->location];
        if (overwrites) {
            int after_write = lanes[rule->write_lane] - slack,
                after_read = board->last_read[write->location] + rule->after_read;
            ready = MAX(ready, after_write);
            ready = MAX(ready, after_read);
        }
        postpone(lanes, rule->after, issue, overwrites ? LANES : READ_LANES);
    } while (++write < end);

    for (read = timing->writes; overwrites;) {
        for (unsigned i = 0; i < READ_GROUP; i++)
            board->last_read[(--read)->location] = (Time)now;
        if (__builtin_expect(read <= timing->reads, true))
            break;
    }
    return ready;
}

__attribute__((always_inline)) static inline void screen_stretch(Screen *screen, const Timing *first,
                                                                 const Timing *end, bool overwrites) {
    int now = screen->now, all_over = now, guarded_over = now;
    unsigned fresh_barriers = 0; // byte n has those that may not be waited for n cycles from now
    for (const Timing *timing = first; timing < end; timing++) {
        int over = now + timing->reach, over_if_guarded = over & -(timing->guard != UNGUARDED);
        all_over = MAX(all_over, over);
        guarded_over = MAX(guarded_over, over_if_guarded);
        int ready = note_uses(screen, timing, now, OVERWRITE_SLACK * (guarded_over <= now), overwrites);
        if (__builtin_expect(ready > now || fresh_barriers & timing->waits, false))
            suspect_earlier(screen, first, timing);
        unsigned stall = timing->stall;
        if (__builtin_expect(stall < timing->traits.least_stall || stall < timing->traits.settling ||
                                 timing->traits.pipe == PIPE_TENSOR,
                             false))
            suspect(screen, timing);
        _Static_assert(BARRIER_SETUP_CYCLES == 2, "a byte for each cycle");
        fresh_barriers =
            (fresh_barriers | barriers_set(timing) * 0x101) >> 8 * MIN(stall, BARRIER_SETUP_CYCLES);
        now += (int)stall;
    }
    if (all_over > now)
        suspect_unfinished(screen, first, end);
    screen->now = MAX(all_over, now);
}

static void start_from_zero(Screen *screen) {
    memset(&screen->board, 0, sizeof screen->board);
    screen->now = LONGEST_WRITE_AFTER_READ;
}

static unsigned file_of(unsigned location) {
    return (location >= LOCATION_UNIFORM) + (location >= LOCATION_PREDICATE) +
           (location >= LOCATION_UNIFORM_PREDICATE) + (location >= LOCATION_CONDITION_CODE);
}

// Of Cleared.timings.
typedef struct ClearedStretch {
    int32_t first, count;
} ClearedStretch;

// NULL for a new instruction.
static ClearedStretch *stretch_from(const Checker *checker, int32_t index) {
    const Kernel *kernel = checker->kernel;
    uint32_t origin = kernel->code.items[index].origin;
    return checker->cleared && origin < kernel->function->code.size
               ? &checker->cleared->stretches[origin >> __builtin_ctz(kernel->arch->word_bytes)]
               : NULL;
}

// The walk goes by timings alone, so equal ones would be cleared again.
static void screen_unless_cleared(Screen *screen, const Checker *checker, int32_t at, int32_t count) {
    const Timing *first = &screen->timings[at], *end = first + count;
    ClearedStretch *known = stretch_from(checker, at);
    if (known && known->count == count &&
        !memcmp(&checker->cleared->timings[known->first], first, count * sizeof *first)) {
        suspect_unfinished(screen, first, end);
        return;
    }
    if (screen->now > LATEST_START)
        start_from_zero(screen);
    screen->is_clear = true;
    if (minds_overwrites(screen->arch))
        screen_stretch(screen, first, end, true);
    else
        screen_stretch(screen, first, end, false);
    if (known && screen->is_clear && checker->cleared->timings == screen->timings)
        *known = (ClearedStretch){at, count};
}

const bool *find_stall_suspects(const Checker *checker) {
    Screen screen;
    screen.arch = checker->kernel->arch;
    screen.timings = checker->timings;
    screen.suspects = NEW(checker->scratch, bool, checker->kernel->code.count);
    memset(screen.has_rule, 0, sizeof screen.has_rule);
    for (unsigned i = 0; i < sizeof screen.file_starts; i++)
        screen.file_starts[i] = file_of(8 * i) * PIPE_COUNT;
    start_from_zero(&screen);
    Cleared *cleared = checker->cleared;
    if (cleared && !cleared->timings) {
        cleared->timings = checker->timings;
        cleared->stretches = NEW(cleared->arena, ClearedStretch,
                                 checker->kernel->function->code.size / screen.arch->word_bytes);
    }
    VEC_EACH (block, &checker->cfg->blocks)
        for (int32_t at = block->first; block->reachable && at < block->end; at += MAX_STRETCH)
            screen_unless_cleared(&screen, checker, at, MIN(block->end - at, MAX_STRETCH));
    return screen.suspects;
}
