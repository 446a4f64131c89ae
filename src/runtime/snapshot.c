#include "runtime/snapshot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "runtime/protocol.h"

enum { MAX_ALLOCATIONS = 4096, MAX_POINTERS = 1 << 20 };

typedef VEC(Extent) Extents;

typedef struct {
    Arena *arena;
    Snapshot *snapshot;
    Extents mapped;      // the process's address space, sorted
    Extents allocations; // in the order found
    size_t last_hit, pointers;
    uint64_t reached; // bytes
} Walk;

// Device memory has its addresses reserved in the process too. That rules out nearly all data without a
// call to the driver.
static Extents read_address_space(Arena *arena) {
    Extents mapped = {0};
    Bytes maps;
    Error error;
    if (!file_read(arena, "/proc/self/maps", &maps, &error)) {
        VEC_PUSH(arena, &mapped, (Extent){1, UINT64_C(1) << 57});
        return mapped;
    }
    for (char *line = (char *)maps.data; *line; line += *line != 0) {
        uint64_t start = strtoull(line, &line, 16);
        VEC_PUSH(arena, &mapped, (Extent){start, strtoull(line + 1, &line, 16) - start});
        line = strchrnul(line, '\n');
    }
    return mapped;
}

static int compare_address_to_extent(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const Extent *extent = item;
    return address < extent->address ? -1 : address - extent->address > extent->size;
}

static bool holds(Extent extent, uint64_t address) {
    return address - extent.address < extent.size;
}

// Leaves its index in `last_hit`.
static bool reach_allocation(Walk *walk, uint64_t address) {
    Extents *known = &walk->allocations;
    if (known->count && holds(known->items[walk->last_hit], address))
        return true;
    const DeviceAccess *memory = &walk->snapshot->memory;
    Extent found;
    if (!memory->find_allocation(memory->context, address, &found) &&
        !memory->find_allocation(memory->context, address - 1, &found))
        return false;
    for (walk->last_hit = 0; walk->last_hit < known->count; walk->last_hit++)
        if (known->items[walk->last_hit].address == found.address)
            return true;
    VEC_PUSH(walk->arena, known, found);
    walk->reached += found.size;
    return true;
}

static const char *allocation_name(Arena *arena, size_t index) {
    return arena_printf(arena, "memory%zu", index);
}

static bool within_limits(const Walk *walk, Error *error) {
    if (walk->reached > walk->snapshot->room)
        return FAIL(error, SASSFIX_TOO_LARGE,
                    "it reaches at least %" PRIu64 " MiB, and --limit leaves %" PRIu64,
                    align_up(walk->reached, 1 << 20) >> 20, walk->snapshot->room >> 20);
    if (walk->allocations.count > MAX_ALLOCATIONS || walk->pointers > MAX_POINTERS)
        return FAIL(error, SASSFIX_TOO_LARGE, "it reaches more than %d allocations or %d pointers",
                    MAX_ALLOCATIONS, MAX_POINTERS);
    return true;
}

// Lists the pointers in `data` and clears them, so that equal contents give equal files.
static bool take_pointers(Walk *walk, uint8_t *data, size_t size, json_t *holder, Error *error) {
    for (size_t at = 0; at + 8 <= size; at += 8) {
        uint64_t address = load_bytes(data + at, 8);
        if (address <= UINT32_MAX ||
            !bsearch(&address, walk->mapped.items, walk->mapped.count, sizeof(Extent),
                     compare_address_to_extent) ||
            !reach_allocation(walk, address))
            continue;
        walk->pointers++;
        if (!within_limits(walk, error))
            return false;
        if (!json_object_get(holder, "pointers"))
            json_object_set_new(holder, "pointers", json_array());
        json_int_t offset = (json_int_t)(address - walk->allocations.items[walk->last_hit].address);
        json_array_append_new(json_object_get(holder, "pointers"),
                              json_pack("{sI ss sI}", "at", (json_int_t)at, "pointer",
                                        allocation_name(walk->arena, walk->last_hit), "offset", offset));
        store_bytes(data + at, 8, 0);
    }
    return true;
}

static json_t *append_object(json_t *launch, const char *list) {
    json_t *object = json_object();
    if (!json_object_get(launch, list))
        json_object_set_new(launch, list, json_array());
    json_array_append_new(json_object_get(launch, list), object);
    return object;
}

static bool take_argument(Walk *walk, Bytes argument, json_t *object, Error *error) {
    uint8_t *data = arena_copy(walk->arena, argument.data, argument.size);
    if (!take_pointers(walk, data, argument.size, object, error))
        return false;
    Text digits = {.arena = walk->arena};
    for (size_t at = 0; at < argument.size; at++)
        text_printf(&digits, "%02x", data[at]);
    json_object_set_new(object, "bytes", json_string(text_string(&digits)));
    return true;
}

static uint64_t hash_of(const uint8_t *data, size_t size) {
    uint64_t hash = hash_mix(size);
    for (size_t at = 0; at < size; at += 8)
        hash = hash_mix(hash + load_bytes(data + at, MIN(size - at, 8)) + 1);
    return hash;
}

static bool take_memory(Walk *walk, const char *name, Extent extent, json_t *object, Error *error) {
    Snapshot *snapshot = walk->snapshot;
    Arena *scratch = arena_child(walk->arena);
    uint8_t *data = arena_alloc_raw(scratch, extent.size, 1);
    if (!snapshot->memory.read(snapshot->memory.context, extent, data))
        return FAIL(error, SASSFIX_DEVICE_ERROR, "the driver cannot copy the memory at 0x%" PRIx64,
                    extent.address);
    json_object_set_new(object, "name", json_string(name));
    if (!take_pointers(walk, data, extent.size, object, error))
        return false;
    const char *file =
        arena_printf(scratch, CAPTURE_DATA_PREFIX "%016" PRIx64 ".bin", hash_of(data, extent.size));
    const char *path = arena_printf(scratch, "%s/%s", snapshot->folder, file);
    json_object_set_new(object, "file", json_string(file));
    bool is_new = access(path, F_OK) != 0;
    if (is_new && !file_replace(scratch, path, (Bytes){data, extent.size}, NULL, error))
        return false;
    snapshot->room -= is_new ? extent.size : 0;
    walk->reached -= extent.size;
    arena_free(scratch);
    return true;
}

bool snapshot_take(Arena *arena, Snapshot *snapshot, json_t *launch, Error *error) {
    Walk walk = {.arena = arena, .snapshot = snapshot, .mapped = read_address_space(arena)};
    json_object_set_new(launch, "args", json_array());
    VEC_EACH (variable, &snapshot->variables)
        walk.reached += variable->extent.size;
    if (!within_limits(&walk, error))
        return false;
    VEC_EACH (argument, &snapshot->arguments)
        if (!take_argument(&walk, *argument, append_object(launch, "args"), error))
            return false;
    VEC_EACH (variable, &snapshot->variables)
        if (!take_memory(&walk, variable->name, variable->extent, append_object(launch, "globals"), error))
            return false;
    for (size_t index = 0; index < walk.allocations.count; index++) // which grows meanwhile
        if (!take_memory(&walk, allocation_name(arena, index), walk.allocations.items[index],
                         append_object(launch, "allocations"), error))
            return false;
    return true;
}
