#include "validator/runs/emulated_launch.h"

// Buffers lie this far apart at least, so that an overrun lands in none.
#define BUFFER_SPACING (UINT64_C(1) << 24)

bool prepared_find_buffer(const PreparedLaunch *prepared, uint64_t address, size_t *index) {
    for (*index = 0; *index < prepared->source->buffers.count; ++*index)
        if (address - prepared->addresses[*index] < prepared->source->buffers.items[*index].size)
            return true;
    return false;
}

static void fill_page(void *context, uint64_t address, uint8_t page[static MEMORY_PAGE_BYTES]) {
    const PreparedLaunch *prepared = context;
    const Buffer *buffers = prepared->source->buffers.items;
    size_t index;
    if (prepared_find_buffer(prepared, address, &index) && !buffers[index].is_global)
        buffer_generate(&buffers[index], prepared->addresses, address - prepared->addresses[index], page,
                        MEMORY_PAGE_BYTES);
    else
        memset(page, 0, MEMORY_PAGE_BYTES);
}

static bool set_variables(Arena *arena, Emulator *emulator, const PreparedLaunch *prepared, Error *error) {
    for (size_t i = 0; i < prepared->source->buffers.count; i++) {
        const Buffer *buffer = &prepared->source->buffers.items[i];
        uint64_t size = 0;
        if (!buffer->is_global)
            continue;
        emulator_variable(emulator, prepared->memory, buffer->name, &prepared->addresses[i], &size);
        if (!global_check_size(buffer, size, error))
            return false;
        uint8_t *contents = NEW_RAW(arena, uint8_t, align_up(buffer->size, 8));
        buffer_generate(buffer, prepared->addresses, 0, contents, align_up(buffer->size, 8));
        memory_store(prepared->memory, prepared->addresses[i], contents, buffer->size);
    }
    return true;
}

bool launch_prepare(Arena *arena, Emulator *emulator, const Cubin *cubin, const Launch *launch,
                    PreparedLaunch **result, Error *error) {
    PreparedLaunch *prepared = *result = NEW(arena, PreparedLaunch, 1);
    EmulatedLaunch *emulated = &prepared->launch;
    if (!launch_find_kernel(launch, cubin, &emulated->function, error))
        return false;
    prepared->source = launch;
    prepared->addresses = NEW(arena, uint64_t, launch->buffers.count);
    prepared->memory = memory_create(arena, 0);
    memory_set_fill(prepared->memory, fill_page, prepared);
    uint64_t next = EMULATOR_FIRST_ADDRESS;
    for (size_t i = 0; i < launch->buffers.count; i++) {
        const Buffer *buffer = &launch->buffers.items[i];
        if (buffer->is_global)
            continue;
        if (next + buffer->size > EMULATOR_LAST_ADDRESS)
            return FAIL(error, SASSFIX_TOO_LARGE, "the buffers do not fit the emulator's address space");
        prepared->addresses[i] = next;
        memory_add_buffer(prepared->memory, next, buffer->size);
        next += align_up(buffer->size, BUFFER_SPACING) + BUFFER_SPACING;
    }
    memcpy(emulated->grid, launch->grid, sizeof launch->grid);
    memcpy(emulated->block, launch->block, sizeof launch->block);
    emulated->dynamic_shared_bytes = launch->shared_bytes;
    emulated->parameters = launch_parameters(arena, launch, emulated->function, prepared->addresses);
    return set_variables(arena, emulator, prepared, error);
}
