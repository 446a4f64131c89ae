// Takes any cubin, flips one bit of a function's code, and validates the two versions on made-up launches.
#include <stdlib.h>

#include "base/random.h"
#include "validator/validate.h"

enum { STEP_BUDGET = 4000 };

typedef struct {
    Arena arena;
    Bytes image;
} Input;

static bool validate(void *context, Error *error) {
    Input *input = context;
    Arena *arena = &input->arena;
    Cubin cubins[VERSIONS];
    if (!cubin_open(arena, input->image, &cubins[A], error) || !cubins[A].functions.count ||
        !cubin_open(arena, input->image, &cubins[B], error))
        return false;
    Random random = {0};
    for (size_t i = 0; i < input->image.size; i++)
        random.state = 31 * random.state + input->image.data[i];
    Cubin *changed = &cubins[random_below(&random, VERSIONS)];
    CubinFunction *function = &changed->functions.items[random_below(&random, changed->functions.count)];
    uint8_t *code = arena_copy(arena, function->code.data, function->code.size);
    if (function->code.size)
        code[random_below(&random, function->code.size)] ^= 1 << random_below(&random, 8);
    function->code.data = code;
    Validator *validator = validator_open(arena, &(ValidationOptions){.step_budget = STEP_BUDGET});
    Comparison comparison;
    if (!validate_function(cubin_pair_open(arena, validator, &cubins[A], &cubins[B]), function->name,
                           &comparison, error))
        return false;
    if (comparison.verdict != VERDICT_SAME && !comparison.detail)
        abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input = {.image = {data, size}};
    Error error;
    arena_guard(&input.arena, validate, &input, &error);
    arena_free(&input.arena);
    return 0;
}
