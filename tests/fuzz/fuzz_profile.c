// Reads a profile. What it accepts must survive being written and read again.
#include <stdlib.h>

#include "driver/profile.h"

static bool same_choice(const ProfileEntry *a, const ProfileEntry *b) {
    const LaunchContract *first = &a->plan.contract, *second = &b->plan.contract;
    return a->sm == b->sm && a->fingerprint == b->fingerprint && a->plan.passes == b->plan.passes &&
           a->plan.forced == b->plan.forced && !memcmp(first->block, second->block, sizeof first->block) &&
           first->dynamic_shared_bytes == second->dynamic_shared_bytes &&
           first->cooperative == second->cooperative;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Profile profile, again;
    Error error;
    if (profile_parse(&arena, (Bytes){data, size}, &profile, &error)) {
        if (!profile_parse(&arena, profile_text(&arena, &profile), &again, &error) ||
            again.entries.count != profile.entries.count)
            abort();
        for (size_t i = 0; i < profile.entries.count; i++)
            if (!same_choice(&profile.entries.items[i], &again.entries.items[i]))
                abort();
    }
    arena_free(&arena);
    return 0;
}
