// Turns the work that several threads get done into one share, which only grows.
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct {
    void (*report)(double share_done); // called by one thread at a time; may be NULL
    pthread_mutex_t lock;
    double start, end; // the shares that the current phase runs between
    uint64_t total, done;
} Meter;

Meter *meter_open(Arena *arena, void (*report)(double share_done));

// The next `total` units of work take the share from the last phase's end to `end`.
void meter_begin_phase(Meter *meter, uint64_t total, double end);

// Counts `amount` as done, and takes it from `*left`, a job's part of the total. No more than that is
// counted, so amounts may be guesses.
void meter_advance(Meter *meter, uint64_t *left, uint64_t amount);
