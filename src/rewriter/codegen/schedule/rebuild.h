// What the steps of control_rebuild share. They work on the timings, and the last one writes the codes.
#pragma once

#include "rewriter/codegen/schedule/unconfirmed.h"

#define NEVER_NEEDED UINT32_MAX

// What is known of one EventKind of one instruction.
typedef struct {
    uint64_t filter;     // of the registers that it protects
    uint32_t need;       // the need_distance of the nearest instruction that waits for it, or NEVER_NEEDED
    uint32_t position;   // where it may be in the list of flights that is being joined
    uint8_t old_barrier; // the compiler's
    bool writes;         // some of those registers
    bool wanted;         // it has no barrier yet, and an instruction has to wait for it
    bool awaited;        // it must be over before the next fence
} Event;

// What an instruction does, apart from using registers, that can concern an event in flight. The lowest byte
// is left for its waits, which change.
typedef uint32_t Triggers;
enum {
    OLD_WAITS_SHIFT = 8,   // the wait mask of its control code
    PREDICATES_SHIFT = 16, // the part of its write filter that is for predicates
    AT_ANY = 1 << 24,
    AT_UNEDITED = 1 << 25,
    AT_FENCE = 1 << 26, // also before a loop
    AT_DRAIN = 1 << 27,
    STARTS_EVENTS = 1 << 28,
    TESTS_COUNT = 1 << 29,
};

static inline Triggers predicate_triggers(uint64_t filter) {
    return (Triggers)(filter / location_filter(LOCATION_PREDICATE)) << PREDICATES_SHIFT;
}

typedef struct {
    Arena *arena;
    Kernel *kernel;
    const Cfg *cfg;
    Timing *timings;
    Triggers *triggers;
    uint8_t *old_stalls; // Timing.stall as the control codes gave it
    bool *changed;       // by block
    CompiledCode compiled;
    bool *keeps_yield;            // it lies within a distance that is the compiler's own
    Indices starters;             // the instructions that are asynchronous or may set a barrier
    Event (*events)[EVENT_KINDS]; // by instruction, and set for the starters alone
    uint8_t counted_barriers;     // those whose count some DEPBAR tests
    uint8_t fence_barriers;       // those that some fence sets
    uint8_t *texture_waits; // by instruction: one more than the count of a TEXDEPBAR to insert before it
    bool has_texture_waits;
} Rebuild;

// By this measure, places further on are nearer than those that a loop leads back to.
static inline uint32_t need_distance(int32_t starter, int32_t user) {
    return (uint32_t)(user - starter - 1) & INT32_MAX;
}

// The nearest instruction that waits for the event, or -1.
static inline int32_t needed_at(const Rebuild *rebuild, int32_t starter, EventKind kind) {
    uint32_t need = rebuild->events[starter][kind].need;
    return need == NEVER_NEEDED ? -1 : (int32_t)((need + starter + 1) & INT32_MAX);
}

// Finds the events, and takes from changed blocks the waits and barriers that are to be placed anew.
Rebuild begin_rebuild(Arena *arena, Kernel *kernel, const Cfg *cfg);

// Adds the waits that the dependences call for and lowers the counts of DEPBARs. `complete` says that no
// event is left wanting a barrier; otherwise the waits are incomplete.
bool place_waits(Rebuild *rebuild, bool *complete, Error *error);

// Gives every wanted event the barrier on which it causes the least needless waiting.
void allocate_barriers(Rebuild *rebuild);

// Sets Timing.stall, to more than a control code can hold if need be.
void choose_stalls(Rebuild *rebuild);
