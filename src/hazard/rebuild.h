// What the steps of control_rebuild share. They work on the timings, and the last one writes the codes.
#pragma once

#include "hazard/timing.h"

// What is known of one EventKind of one instruction.
typedef struct {
    int32_t needed_at;   // the nearest instruction that waits for it, or -1
    uint8_t old_barrier; // the compiler's
    bool wanted;         // it has no barrier yet, and an instruction has to wait for it
    bool awaited;        // it must be over before the next fence
} Event;

typedef struct {
    Arena *arena;
    Kernel *kernel;
    const Cfg *cfg;
    Timing *timings;
    bool *changed; // by block
    Event (*events)[EVENT_KINDS];
    uint8_t counted_barriers; // those whose count some DEPBAR tests
    uint8_t fence_barriers;   // those that some fence sets
    uint8_t *texture_waits;   // by instruction: one more than the count of a TEXDEPBAR to insert before it
    // A register that is last written before all that a block can reach is never overwritten from there on.
    int32_t *first_reachable; // by block
    int32_t last_write[LOCATION_COUNT];
} Rebuild;

// Adds the waits that the dependences call for and lowers the counts of DEPBARs. `complete` says that no
// event is left wanting a barrier; otherwise the waits are incomplete.
bool place_waits(Rebuild *rebuild, bool *complete, Error *error);

// Gives every wanted event the barrier on which it causes the least needless waiting.
void allocate_barriers(Rebuild *rebuild);

// Sets Timing.stall, to more than a control code can hold if need be.
void choose_stalls(Rebuild *rebuild);
