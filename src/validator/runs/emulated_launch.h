// A launch with its buffers, set up for the emulator.
#pragma once

#include "validator/emulator/emulator.h"
#include "validator/launch/launch.h"

typedef struct {
    const Launch *source;
    EmulatedLaunch launch; // the whole grid, with no step budget
    DeviceMemory *memory;  // buffers are generated page by page, as they are touched
    uint64_t *addresses;   // by buffer
} PreparedLaunch;

// `emulator` was opened on `cubin`. Buffers other than module variables lie at the same addresses each time.
bool launch_prepare(Arena *arena, Emulator *emulator, const Cubin *cubin, const Launch *launch,
                    PreparedLaunch **prepared, Error *error);

// False when the address is in no buffer.
bool prepared_find_buffer(const PreparedLaunch *prepared, uint64_t address, size_t *index);
