// Decides whether two versions of a kernel agree, on the GPU or in the emulator.
#pragma once

#include "validator/gpu/gpu.h"
#include "validator/launch/options.h"

// Threads may share one. It opens the GPU when a launch first needs it, and runs one launch on it at a time.
typedef struct Validator Validator;
Validator *validator_open(Arena *arena, const ValidationOptions *options);

// "emulator", "GPU (its name)", or for BACKEND_ANY, "none".
const char *validator_backend_name(const Validator *validator, Backend backend);

bool validator_has_launch(const Validator *validator, const char *kernel);

// Two versions of one cubin, which must outlive it. Use it from one thread.
typedef struct CubinPair CubinPair;
CubinPair *cubin_pair_open(Arena *arena, Validator *validator, const Cubin *a, const Cubin *b);

// Replaces the ValidationOptions of these names, for the functions that this pair validates from now on.
void cubin_pair_set_hints(CubinPair *pair, const uint32_t block[3], bool limit_shared, uint32_t shared_bytes);

// Whether the function or the module's data differ in any way, or only one version has it.
bool cubin_pair_differs(const CubinPair *pair, const char *function);

// Runs one launch on both. With `timings`, which needs a GPU, versions that ran and did not differ are
// also timed. Fails when
// the launch does not fit the kernel, or the back end that was asked for cannot run it.
bool validate_launch(CubinPair *pair, const Launch *launch, Comparison *comparison, Timing timings[2],
                     Error *error);

// Makes up launches in the emulator. A device function is run through the kernels that call it.
void validate_without_launch(CubinPair *pair, const char *function, Comparison *comparison);

// For a rewrite: runs the options' launches of that function, and made-up ones. Where there are given
// launches, a made-up one counts only if it shows a difference. Fails as validate_launch does.
bool validate_function(CubinPair *pair, const char *function, Comparison *comparison, Error *error);
