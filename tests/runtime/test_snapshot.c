// Host memory plays the device, and what is recorded is read back as a launch file.
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "runtime/snapshot.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/launch/launch_file.h"

enum { ALLOCATIONS = 4, WORDS = 8, BYTES = 8 * WORDS };

typedef struct {
    uint64_t memory[ALLOCATIONS][2 * WORDS]; // the second half of each is no device memory
    char folder[32];
    Snapshot snapshot;
    json_t *launch;
} Device;

static uint64_t address_of(const void *pointer) {
    return (uintptr_t)pointer;
}

static bool find_allocation(void *context, uint64_t address, Extent *allocation) {
    const Device *device = context;
    uint64_t offset = address - address_of(device->memory);
    *allocation = (Extent){address - offset % sizeof *device->memory, BYTES};
    return offset < sizeof device->memory && offset % sizeof *device->memory < BYTES;
}

static bool read_memory(void *context, Extent extent, void *data) {
    const Device *device = context;
    return memcpy(data, (const char *)device->memory + (extent.address - address_of(device->memory)),
                  extent.size);
}

static int set_up(void **state) {
    Device *device = *state = NEW(test_arena(), Device, 1);
    *device = (Device){.folder = "/tmp/snapshot-XXXXXX"};
    device->snapshot = (Snapshot){.memory = {device, find_allocation, read_memory},
                                  .folder = mkdtemp(device->folder),
                                  .room = ALLOCATIONS * BYTES};
    device->launch = json_owned(test_arena(), json_pack("{ss si si}", "kernel", "k", "grid", 1, "block", 1));
    return !device->snapshot.folder;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    return nftw(((Device *)*state)->folder, remove_file, 4, FTW_DEPTH);
}

static void add_argument(Device *device, const void *data, size_t size) {
    VEC_PUSH(test_arena(), &device->snapshot.arguments, (Bytes){arena_copy(test_arena(), data, size), size});
}

static const Launch *replayed(Device *device) {
    Launches launches = {0};
    Error error;
    if (!snapshot_take(test_arena(), &device->snapshot, device->launch, &error) ||
        !launches_parse(test_arena(), json_document(test_arena(), device->launch), device->folder, 0,
                        &launches, &error))
        fail_msg("%s", error.message);
    return launches.items;
}

static void pointers_are_followed_through_structs_memory_and_variables(void **state) {
    Device *device = *state;
    device->memory[0][1] = address_of(&device->memory[1][WORDS]); // just past the end
    device->memory[1][0] = address_of(device->memory[0]);         // a cycle
    device->memory[1][5] = 42;
    device->memory[3][0] = address_of(device->memory[2]);
    add_argument(device, (uint32_t[]){7}, 4);
    add_argument(device, (uint64_t[]){address_of(device->folder), address_of(&device->memory[0][2])}, 16);
    VEC_PUSH(test_arena(), &device->snapshot.variables,
             (Variable){"table", {address_of(device->memory[3]), 8}});
    const Launch *launch = replayed(device);

    assert_int_equal(launch->buffers.count, 4);
    assert_int_equal(load_bytes(launch->arguments.items[0].bytes.data, 4), 7);
    const Argument *structure = &launch->arguments.items[1];
    assert_int_equal(load_bytes(structure->bytes.data, 8),
                     address_of(device->folder)); // the host's, so mere data
    assert_int_equal(structure->pointers.count, 1);
    Pointer first = structure->pointers.items[0];
    assert_true(first.at == 8 && first.offset == 16);
    Pointer second = launch->buffers.items[first.buffer].pointers.items[0];
    assert_true(second.at == 8 && second.offset == BYTES);
    const Buffer *inner = &launch->buffers.items[second.buffer];
    assert_int_equal(load_bytes(inner->bytes.data + 40, 8), 42);
    assert_int_equal(inner->pointers.items[0].buffer, first.buffer);
    const Buffer *variable = &launch->buffers.items[3];
    assert_true(variable->is_global && variable->pointers.count == 1);
    assert_string_equal(variable->name, "table");
}

static void equal_contents_are_stored_once(void **state) {
    Device *device = *state;
    add_argument(device, (uint64_t[]){address_of(device->memory[0]), address_of(device->memory[1])}, 16);
    assert_int_equal(replayed(device)->buffers.count, 2);
    assert_int_equal(device->snapshot.room, (ALLOCATIONS - 1) * BYTES);
}

static void the_limit_is_kept(void **state) {
    Device *device = *state;
    device->memory[0][0] = address_of(device->memory[1]);
    device->snapshot.room = 2 * BYTES - 1;
    add_argument(device, (uint64_t[]){address_of(device->memory[0])}, 8);
    Error error;
    assert_false(snapshot_take(test_arena(), &device->snapshot, device->launch, &error));
    assert_int_equal(error.status, SASSFIX_TOO_LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(pointers_are_followed_through_structs_memory_and_variables, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(equal_contents_are_stored_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_limit_is_kept, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
