#include "support/fixtures.h"

#include "base/file.h"
#include "support/sass.h"
#include "support/testing.h"

Bytes fixture_bytes(const char *path) {
    Bytes bytes = {0};
    Error error;
    if (!file_read(test_arena(), path, &bytes, &error))
        fail_msg("%s", error.message);
    return bytes;
}

Cubin *opened_cubin(Bytes image) {
    Cubin *cubin = NEW(test_arena(), Cubin, 1);
    Error error;
    if (!cubin_open(test_arena(), image, cubin, &error))
        fail_msg("%s", error.message);
    return cubin;
}

const CubinFunction *function_named(const Cubin *cubin, const char *name) {
    VEC_EACH (function, &cubin->functions)
        if (!strcmp(function->name, name))
            return function;
    fail_msg("no function named %s", name);
    return cubin->functions.items;
}
