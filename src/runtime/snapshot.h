// Turns a launch's arguments and the memory that they reach into the lists of a launch file.
#pragma once

#include <jansson.h>

#include "base/bytes.h"
#include "base/vec.h"

typedef struct {
    uint64_t address, size;
} Extent;

typedef struct {
    void *context;
    bool (*find_allocation)(void *context, uint64_t address, Extent *allocation);
    bool (*read)(void *context, Extent extent, void *data);
} DeviceAccess;

typedef struct {
    const char *name;
    Extent extent;
} Variable;

typedef struct {
    DeviceAccess memory;
    VEC(Bytes) arguments;
    VEC(Variable) variables;
    const char *folder;
    uint64_t room; // how many more bytes may be stored there
} Snapshot;

// Adds "args", "allocations" and "globals" to `launch`, and writes their data files. Any aligned 8 bytes
// that point into an allocation, or just past its end, are taken for a pointer.
bool snapshot_take(Arena *arena, Snapshot *snapshot, json_t *launch, Error *error);
