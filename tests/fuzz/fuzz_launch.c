// Launch files: any text gives launches that can be generated from, or a message.
#include <stdlib.h>

#include "validator/launch/launch_file.h"

typedef struct {
    Arena arena;
    Bytes text;
} Input;

static void generate_ends(Arena *arena, const Launch *launch) {
    uint64_t *addresses = NEW(arena, uint64_t, launch->buffers.count);
    uint8_t page[64];
    VEC_EACH (buffer, &launch->buffers) {
        buffer_generate(buffer, addresses, 0, page, sizeof page);
        buffer_generate(buffer, addresses, buffer->size / 8 * 8, page, sizeof page);
        buffer_describe_difference(arena, buffer, 0, load_bytes(page, buffer->type->size), 0);
    }
    CubinFunction kernel = {0};
    VEC_EACH (argument, &launch->arguments)
        VEC_PUSH(arena, &kernel.parameters, (Parameter){parameter_bytes(&kernel), argument->bytes.size});
    launch_parameters(arena, launch, &kernel, addresses);
}

static bool parse(void *context, Error *error) {
    Input *input = context;
    Launches launches;
    if (!launches_parse(&input->arena, input->text, NULL, 0, &launches, error))
        return false;
    VEC_EACH (launch, &launches) {
        generate_ends(&input->arena, launch);
        launch_shrink(launch, 7);
        if (volume(launch->grid) > 7 || !volume(launch->grid) || !volume(launch->block))
            abort();
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input = {.text = {data, size}};
    Error error = {0};
    if (!arena_guard(&input.arena, parse, &input, &error) && !*error.message)
        abort();
    arena_free(&input.arena);
    return 0;
}
