// The cases for which a Hopper GPU's results are on record, in tests/validator/emulator/hardware/sm_90.tsv.
#pragma once

#include "validator/emulator/hardware/probes.h"
#include "validator/launch/launch.h"

#define HARDWARE_FOLDER "tests/validator/emulator/hardware"

typedef struct {
    int first_sm, kind;
    const char *text;
} Probe;

typedef struct {
    const char *name;
    const Probe *probes;
    size_t count;
} ProbeSet;

extern const ProbeSet ptx_probes, sass_probes;

// Their first buffer takes PROBE_CASES results of eight bytes for each probe.
Cubin *probe_cubin(const ProbeSet *set, int sm);
Launch probe_launch(const ProbeSet *set);

typedef struct {
    const char *name;
    Launch launch;
} Sample;
typedef VEC(Sample) Samples;

// The first launch of each file that the pattern matches, with at most `blocks` blocks.
Samples read_samples(const char *pattern, uint64_t blocks);
Samples hardware_samples(void);
// NULL when the sample has no build for that architecture.
Cubin *sample_cubin(const Sample *sample, int sm);

// Summed over the aligned words of eight bytes that a launch changes, this stands for its results.
uint64_t change_digest(size_t buffer, uint64_t offset, uint64_t before, uint64_t after);
uint64_t probe_digest(const uint64_t results[static PROBE_CASES]);
