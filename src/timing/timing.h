// What the checker, the scheduler and the rebuilding of control codes need to know of each instruction.
#pragma once

#include "program/cfg.h"
#include "timing/latency.h"

// Kepler's texture fetches and Hopper's warpgroup products have a counter of their own, which TEXDEPBAR and
// WARPGROUP.DEPBAR test. It behaves like a seventh barrier.
enum { UNIT_COUNTER = SCOREBOARD_BARRIERS, COUNTERS };
enum { MAX_COUNT = 63, UNGUARDED = 0xff };

typedef struct {
    const Use *reads, *writes;          // the writes follow the reads
    uint64_t read_filter, write_filter; // a bit for each location, hashed: no overlap, no dependence
    uint16_t read_count, write_count;
    Traits traits;
    uint8_t latency; // all that it has set in motion, and that needs no barrier, is over by then
    uint8_t reach;   // no later instruction has to keep a greater distance
    uint8_t guard;   // UNGUARDED, or a number that differs from the opposite guard's in bit 0 alone
    uint8_t stall;   // the cycles that its control code guarantees
    uint8_t barriers[EVENT_KINDS];
    uint8_t waits;                       // its control code's wait mask, and `listed_waits`
    uint8_t listed_waits;                // the barriers that a DEPBAR lists
    uint8_t counted_barrier, count_left; // it waits until at most this many remain there; or NO_BARRIER
} Timing;

// One for each of the instructions [first, end).
Timing *timings_build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end);

// For an instruction on its own, which is taken to stay within its section.
Timing timing_of_instruction(Arena *arena, const Arch *arch, const Instruction *instruction);

// General registers take the low 48 bits, so that predicates and uniform registers do not alias them.
static inline uint64_t location_filter(Location location) {
    unsigned bit = location < LOCATION_UNIFORM     ? location % 48
                   : location < LOCATION_PREDICATE ? 48 + location % 8
                                                   : 56 + location % 8;
    return UINT64_C(1) << bit;
}

static inline bool uses_location(const Use *uses, unsigned count, Location location) {
    for (unsigned i = 0; i < count; i++)
        if (uses[i].location == location)
            return true;
    return false;
}

static inline bool reads_location(const Timing *timing, Location location) {
    return uses_location(timing->reads, timing->read_count, location);
}

static inline bool writes_location(const Timing *timing, Location location) {
    return uses_location(timing->writes, timing->write_count, location);
}

static inline unsigned barrier_bit(unsigned barrier) {
    return barrier == NO_BARRIER ? 0 : 1U << barrier;
}

static inline unsigned barriers_set(const Timing *timing) {
    return barrier_bit(timing->barriers[EVENT_READ]) | barrier_bit(timing->barriers[EVENT_WRITE]);
}

// No thread runs both, provided that the predicate does not change between them.
static inline bool guards_exclude(uint8_t a, uint8_t b) {
    return (a ^ b) == 1; // no guard is the opposite of UNGUARDED
}

static inline bool changes_guard(const Timing *timing, uint8_t guard) {
    return guard != UNGUARDED && writes_location(timing, LOCATION_PREDICATE + guard / 2);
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
