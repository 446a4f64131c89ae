// What the checker, the scheduler and the rebuilding of control codes need to know of each instruction.
#pragma once

#include "flow/cfg.h"
#include "hazard/latency.h"

// Kepler's texture fetches and Hopper's warpgroup products have a counter of their own, which TEXDEPBAR and
// WARPGROUP.DEPBAR test. It behaves like a seventh barrier.
enum { UNIT_COUNTER = SCOREBOARD_BARRIERS, COUNTERS };
enum { MAX_COUNT = 63, UNGUARDED = 0xff };

// So many unused entries precede an instruction's reads, and one follows its writes. Reads can therefore be
// taken in groups from the last, and a first write always, which spares loops whose ends are mispredicted.
enum { READ_GROUP = 4 };
enum { UNUSED_READ = LOCATION_BARRIER, UNUSED_WRITE }; // their locations, which no use has

typedef struct Timing {
    const Use *reads, *writes;          // the writes follow the reads
    uint64_t read_filter, write_filter; // a bit for each location, hashed: no overlap, no dependence
    uint16_t read_count, write_count;
    Traits traits;
    uint8_t reach; // no later instruction has to keep a greater distance
    uint8_t guard; // UNGUARDED, or a number that differs from the opposite guard's in bit 0 alone
    uint8_t stall; // the cycles that its control code guarantees
    uint8_t barriers[EVENT_KINDS];
    uint8_t waits;                       // its control code's wait mask, and `listed_waits`
    uint8_t listed_waits;                // the barriers that a DEPBAR lists
    uint8_t counted_barrier, count_left; // it waits until at most this many remain there; or NO_BARRIER
} Timing;

// One for each of the instructions [first, end).
Timing *timings_build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end);

// For the whole kernel, and with the lenient stall_table.
Timing *timings_build_lenient(Arena *arena, const Kernel *kernel);

// General registers take the low 48 bits, so that predicates and uniform registers do not alias them.
static inline uint64_t location_filter(Location location) {
    // clang-format off
    static const uint8_t by_eights[LOCATION_COUNT / 8 + 1] = {
        0, 8, 16, 24, 32, 40, 0, 8, 16, 24, 32, 40, 0, 8, 16, 24, 32, 40, 0, 8, 16, 24, 32, 40,
        0, 8, 16, 24, 32, 40, 0, 8,
        [LOCATION_UNIFORM / 8] = 48, 48, 48, 48, 48, 48, 48, 48,
        [LOCATION_PREDICATE / 8] = 56, 56, 56, 56, 56};
    // clang-format on
    return UINT64_C(1) << (by_eights[location / 8] + location % 8);
}

// A bit for each of the group's reads of the location.
static inline unsigned reads_in_group(const Use *group, Location location) {
    unsigned matches = 0;
    for (unsigned i = 0; i < READ_GROUP; i++)
        matches |= (group[i].location == location) << i;
    return matches;
}

static inline bool reads_location(const Timing *timing, Location location) {
    unsigned matches = 0;
    const Use *group = timing->writes;
    do
        matches |= reads_in_group(group -= READ_GROUP, location);
    while (group > timing->reads);
    return matches;
}

static inline bool writes_location(const Timing *timing, Location location) {
    const Use *writes = timing->writes;
    bool found = (writes[0].location == location) | (writes[timing->write_count > 1].location == location);
    for (unsigned i = 2; i < timing->write_count; i++)
        found |= writes[i].location == location;
    return found;
}

static inline unsigned barrier_bit(unsigned barrier) {
    return 1U << barrier & ~(1U << NO_BARRIER);
}

static inline unsigned barriers_set(const Timing *timing) {
    return barrier_bit(timing->barriers[EVENT_READ]) | barrier_bit(timing->barriers[EVENT_WRITE]);
}

// No thread runs both, provided that the predicate does not change between them.
static inline bool guards_exclude(uint8_t a, uint8_t b) {
    return (a ^ b) == 1; // no guard is the opposite of UNGUARDED
}

static inline bool changes_guard(const Timing *timing, uint8_t guard) {
    Location predicate = LOCATION_PREDICATE + guard / 2;
    return guard != UNGUARDED && timing->write_filter & location_filter(predicate) &&
           writes_location(timing, predicate);
}

// Whether the instruction reads, or writes, only after the earlier operations of the queue have.
static inline bool follows_queue(const Timing *timing, Queue queue, EventKind kind) {
    return queue != QUEUE_NONE && timing->traits.queues[kind] == queue;
}

static inline bool in_order(const Timing *older, const Timing *younger, EventKind kind) {
    return follows_queue(younger, older->traits.queues[kind], kind);
}

enum { EDIT_MARKS = INSTRUCTION_EDITED | INSTRUCTION_AFTER_GAP };

static inline bool is_marked(const Instruction *instruction) {
    return instruction->marks & EDIT_MARKS;
}

// Which operand holds the count of an instruction that has a `counted_barrier`.
int count_operand(const Instruction *instruction);

// Whether any of its instructions was edited, or one after them was deleted.
bool block_changed(const Kernel *kernel, const Block *block);
