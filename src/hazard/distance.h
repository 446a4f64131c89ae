// The cycles that must pass between the issue of two instructions.
#pragma once

#include "hazard/timing.h"

typedef enum { NEED_RESULT, NEED_WRITE_ORDER, NEED_SOURCE_READ, NEED_BARRIER, NEED_SETTLING } Need;

typedef struct {
    uint32_t cycles;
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

Distance related_distance(const Arch *arch, const Timing *earlier, const Timing *later, DistanceMode mode,
                          unsigned elapsed);

// The distance, or `elapsed` cycles if that is more. Most pairs have nothing in common, or only what is over
// by then, and this tells so quickly.
static inline Distance required_distance(const Arch *arch, const Timing *earlier, const Timing *later,
                                         DistanceMode mode, unsigned elapsed) {
    bool may_still_read = (elapsed < LONGEST_WRITE_AFTER_READ) | (earlier->traits.pipe == PIPE_TENSOR);
    bool may_wait = (later->waits != 0) | (later->counted_barrier != NO_BARRIER);
    bool related = (earlier->write_filter & (later->read_filter | later->write_filter)) |
                   (earlier->read_filter & later->write_filter & -(uint64_t)may_still_read) |
                   earlier->traits.settling | later->traits.drains_pipes |
                   ((earlier->traits.role != ROLE_ARITHMETIC) & may_wait);
    return related ? related_distance(arch, earlier, later, mode, elapsed) : (Distance){.cycles = elapsed};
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
