// Committed binaries for tests, which run from the repository's root. Failures fail the running test.
#pragma once

#include "cubin/cubin.h"

#define CUBIN_FIXTURE(name) "tests/fixtures/cubin/" name
#define SAMPLE_CUBIN(name) "samples/cubins/" name ".cubin"

Bytes fixture_bytes(const char *path);
Cubin *opened_cubin(Bytes image);
const CubinFunction *function_named(const Cubin *cubin, const char *name);
