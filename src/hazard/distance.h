// The cycles that must pass between the issue of two instructions.
#pragma once

#include "hazard/timing.h"

typedef enum { NEED_RESULT, NEED_WRITE_ORDER, NEED_SOURCE_READ, NEED_BARRIER, NEED_SETTLING } Need;

typedef struct {
    uint8_t cycles;    // 0 when they are independent
    uint8_t need;      // a Need: the reason
    Location location; // of the first three
} Distance;

typedef enum {
    DISTANCE_SAFE,      // what the compiler keeps, even where the hardware may not need it
    DISTANCE_LEAST,     // what is known to be needed
    DISTANCE_EXCLUSIVE, // the same, when no thread runs both instructions
} DistanceMode;

// Outside DISTANCE_SAFE, two writes of a register that have no guards may be this much closer.
enum { OVERWRITE_SLACK = 5 };

Distance related_distance(const Arch *arch, const Timing *earlier, const Timing *later, DistanceMode mode);

// Most pairs have nothing in common, and this tells so quickly.
static inline Distance required_distance(const Arch *arch, const Timing *earlier, const Timing *later,
                                         DistanceMode mode) {
    bool related =
        (earlier->write_filter & (later->read_filter | later->write_filter)) |
        (earlier->read_filter & later->write_filter) | earlier->traits.settling | later->traits.drains_pipes |
        (earlier->traits.role != ROLE_ARITHMETIC && (later->waits || later->counted_barrier != NO_BARRIER));
    return related ? related_distance(arch, earlier, later, mode) : (Distance){0};
}

typedef struct {
    int32_t earlier, later;
    uint32_t actual;
    Distance required;
} Shortfall;

// Follows every path from an instruction for as long as its latencies last.
typedef struct {
    const Kernel *kernel;
    const Cfg *cfg;
    const Timing *timings;
    void (*report)(void *context, const Shortfall *shortfall);
    void *context;
    struct BlockVisit *visits;
} PathWalk;

void path_walk_begin(Arena *arena, PathWalk *walk);

// Reports each instruction that may issue too soon after this one. Call it once for an instruction.
void find_shortfalls(const PathWalk *walk, int32_t earlier, bool safe);
