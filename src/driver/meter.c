#include "driver/meter.h"

#include "base/bytes.h"

static void close_meter(void *meter) {
    pthread_mutex_destroy(&((Meter *)meter)->lock);
}

Meter *meter_open(Arena *arena, void (*report)(double share_done)) {
    Meter *meter = NEW(arena, Meter, 1);
    meter->report = report;
    pthread_mutex_init(&meter->lock, NULL);
    arena_defer(arena, close_meter, meter);
    return meter;
}

void meter_begin_phase(Meter *meter, uint64_t total, double end) {
    meter->start = meter->end;
    meter->end = end;
    meter->total = total;
    meter->done = 0;
}

void meter_advance(Meter *meter, uint64_t *left, uint64_t amount) {
    if (!meter->report)
        return;
    pthread_mutex_lock(&meter->lock);
    amount = MIN(amount, *left);
    *left -= amount;
    meter->done += amount;
    if (amount)
        meter->report(meter->start +
                      (meter->end - meter->start) * ((double)meter->done / (double)meter->total));
    pthread_mutex_unlock(&meter->lock);
}
