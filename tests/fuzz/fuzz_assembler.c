// Assembles any text into each of a few samples. What is accepted must open.
#include <stdlib.h>

#include "driver/reassemble.h"
#include "support/fixtures.h"

typedef struct {
    Arena arena;
    Bytes text;
} Attempt;

static const char *const targets[] = {
    SAMPLE_CUBIN("brx_ptx.sm_35"),     SAMPLE_CUBIN("brx_ptx.sm_50"),
    SAMPLE_CUBIN("brx_ptx.sm_90"),     SAMPLE_CUBIN("call_noinline.sm_90"),
    SAMPLE_CUBIN("printf_call.sm_50"), SAMPLE_CUBIN("func_pointer.sm_90"),
};
static Bytes images[COUNT_OF(targets)];

static bool assemble(void *context, Error *error) {
    Attempt *attempt = context;
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (!images[i].data)
            images[i] = fixture_bytes(targets[i]);
        Binary binary;
        Reassembly result;
        if (!binary_open(&attempt->arena, images[i], 0, &binary, error))
            abort();
        if (!reassemble(&attempt->arena, &binary, attempt->text, attempt->text.size % 4 == 0, &result,
                        error)) {
            if (error->message[0] < '1' || error->message[0] > '9') // every error starts with its line
                abort();
        } else if (result.image.size && !binary_open(&attempt->arena, result.image, 0, &binary, error)) {
            abort();
        }
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Attempt attempt = {.text = {data, size}};
    Error error;
    arena_guard(&attempt.arena, assemble, &attempt, &error);
    arena_free(&attempt.arena);
    return 0;
}
