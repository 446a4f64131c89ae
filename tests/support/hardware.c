#include "support/hardware.h"

#include <glob.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "support/sass.h"
#include "support/testing.h"
#include "validator/launch/launch_file.h"

enum { EDGES = 32, SAMPLE_BLOCKS = 2 };

#define PROBE(sm, kind, text) {sm, PROBE_##kind, text},
#define SASS_PROBE(kind, text) {90, PROBE_##kind, text},
static const Probe from_ptx[] = {
#include "validator/emulator/hardware/probes.def"
};
static const Probe from_sass[] = {
#include "validator/emulator/hardware/sass_probes.def"
};

const ProbeSet ptx_probes = {"ptx", from_ptx, COUNT_OF(from_ptx)};
const ProbeSet sass_probes = {"sass", from_sass, COUNT_OF(from_sass)};

static Cubin *open_cubin_file(const char *path) {
    Error error;
    Bytes image;
    Cubin *cubin = NEW(test_arena(), Cubin, 1);
    if (access(path, F_OK))
        return NULL;
    if (!file_read(test_arena(), path, &image, &error) || !cubin_open(test_arena(), image, cubin, &error))
        fail_msg("%s", error.message);
    return cubin;
}

// The same kernel as probes.cu, written in SASS.
static const char *sass_probe_kernel(const ProbeSet *set) {
    Text text = {.arena = test_arena()};
    text_printf(&text,
                "S2R R0, SR_TID.X; S2R R2, SR_CTAID.X; S2R R12, SR_CTAID.Y; IMAD R0, R2, %#x, R0\n"
                "ULDC.64 UR4, c[0x0][0x208]; LDC.64 R2, c[0x0][0x218]; IMAD.WIDE R2, R0, 0x18, R2\n"
                "MOV R10, RZ; MOV R11, RZ; R2P PR, RZ, 0x7f\n",
                PROBE_THREADS);
    for (size_t i = 0; i < set->count; i++) {
        text_printf(&text, "ISETP.NE.AND P6, PT, R12, 0x%zx, PT; @P6 BRA after%zu\n", i, i);
        for (int operand = 0; operand < 3; operand++)
            text_printf(&text, "LDG.E.64 R%d, desc[UR4][R2.64+0x%x]\n", 4 + 2 * operand,
                        (set->probes[i].kind * PROBE_CASES * 3 + operand) * 8);
        text_printf(&text, "IMAD R13, R0, 0x9e3779b, RZ; R2P PR, R13.B2, 0x7\n%s\nBRA done\nafter%zu: NOP\n",
                    set->probes[i].text, i);
    }
    text_printf(&text,
                "done: P2R R13, PR, RZ, 0x18; LOP3.LUT R11, R11, R13, RZ, 0x3c, !PT\n"
                "IMAD R0, R12, %#x, R0; LDC.64 R2, c[0x0][0x210]; IMAD.WIDE R2, R0, 0x8, R2\n"
                "STG.E.64 desc[UR4][R2.64], R10; EXIT\n",
                PROBE_CASES);
    return text_string(&text);
}

Cubin *probe_cubin(const ProbeSet *set, int sm) {
    Cubin *cubin = open_cubin_file(arena_printf(test_arena(), HARDWARE_FOLDER "/probes.sm_%d.cubin", sm));
    assert_non_null(cubin);
    if (set != &ptx_probes) {
        // The longer compiled kernel lends its ELF file.
        Bytes room = cubin->functions.items[0].code;
        Bytes code = sass_cubin(sm, sass_probe_kernel(set))->functions.items[0].code;
        assert_true(code.size <= room.size);
        memcpy((void *)room.data, code.data, code.size);
    }
    return cubin;
}

static uint64_t edge_integer(unsigned index) {
    static const uint64_t edges[EDGES / 2] = {
        0, 1, 2, 7, 16, 31, 32, 33, 64, 0x7f, 0xff, 0x8000, 0x1000001, INT32_MAX, UINT32_MAX, INT64_MAX};
    return index % 2 ? ~edges[index / 2] : edges[index / 2];
}

typedef struct {
    unsigned exponent_bits, fraction_bits;
} Format;

// Zeros, denormals, the neighbours of 1, ties, the limits of integers, the largest number, infinity and NaNs.
static uint64_t edge_float(Format format, unsigned index) {
    uint64_t unit = UINT64_C(1) << format.fraction_bits, one = low_mask(format.exponent_bits - 1) * unit;
    uint64_t infinity = low_mask(format.exponent_bits) * unit, half = unit / 2;
    const uint64_t edges[EDGES / 2] = {0,
                                       1,
                                       unit - 1,
                                       unit,
                                       one - unit,
                                       one - 1,
                                       one,
                                       one + 1,
                                       one + half,
                                       one + unit + half / 2,
                                       one - (format.fraction_bits + 1) * unit,
                                       MIN(one + 31 * unit, infinity - unit),
                                       infinity - 1,
                                       infinity,
                                       infinity + half + 5,
                                       infinity + 3};
    return edges[index / 2] | (uint64_t)(index % 2) << (format.exponent_bits + format.fraction_bits);
}

// Half have an exponent near 0, so that their sums and conversions round.
static uint64_t random_float(Format format, Random *random) {
    uint64_t bits = random_next(random) & low_mask(1 + format.exponent_bits + format.fraction_bits);
    if (random_below(random, 2))
        return bits;
    uint64_t exponent = low_mask(format.exponent_bits - 1) - 3 + random_below(random, 16);
    return (bits & ~(low_mask(format.exponent_bits) << format.fraction_bits)) | exponent
                                                                                    << format.fraction_bits;
}

// `edge` is EDGES or more for a random operand.
static uint64_t make_operand(int kind, unsigned edge, Random *random) {
    static const Format formats[] = {
        [PROBE_FLOAT] = {8, 23}, [PROBE_DOUBLE] = {11, 52}, [PROBE_HALF] = {5, 10}, [PROBE_BFLOAT] = {8, 7}};
    if (kind == PROBE_INTEGER && edge < EDGES)
        return edge_integer(edge);
    if (kind == PROBE_INTEGER) {
        unsigned shift = random_below(random, 4) ? 0 : random_below(random, 64);
        return (uint64_t)((int64_t)random_next(random) >> shift);
    }
    Format format = formats[kind];
    uint64_t operand = edge < EDGES ? edge_float(format, edge) : random_float(format, random);
    if (kind == PROBE_HALF || kind == PROBE_BFLOAT)
        operand |= random_float(format, random) << 16;
    return operand;
}

// Every pair of edge cases, then random operands.
static Bytes probe_operands(void) {
    size_t count = (size_t)PROBE_KINDS * PROBE_CASES * 3;
    uint64_t *operands = NEW(test_arena(), uint64_t, count), *next = operands;
    Random random = {1};
    for (int kind = 0; kind < PROBE_KINDS; kind++)
        for (unsigned i = 0; i < PROBE_CASES; i++) {
            bool paired = i < EDGES * EDGES;
            *next++ = make_operand(kind, paired ? i % EDGES : EDGES, &random);
            *next++ = make_operand(kind, i / EDGES, &random);
            *next++ = make_operand(kind, paired ? random_below(&random, EDGES) : EDGES, &random);
        }
    return (Bytes){(const uint8_t *)operands, count * sizeof *operands};
}

Launch probe_launch(const ProbeSet *set) {
    static const uint8_t null[8];
    Arena *arena = test_arena();
    const ElementType *type = element_type_find("u64");
    Bytes operands = probe_operands();
    Launch launch = {.kernel = "probes",
                     .grid = {PROBE_CASES / PROBE_THREADS, set->count, 1},
                     .block = {PROBE_THREADS, 1, 1}};
    VEC_PUSH(arena, &launch.buffers,
             (Buffer){.name = "results", .type = type, .size = set->count * PROBE_CASES * 8});
    VEC_PUSH(
        arena, &launch.buffers,
        (Buffer){
            .name = "operands", .type = type, .size = operands.size, .fill = FILL_BYTES, .bytes = operands});
    for (size_t i = 0; i < launch.buffers.count; i++) {
        Argument argument = {.bytes = {null, sizeof null}};
        VEC_PUSH(arena, &argument.pointers, (Pointer){.buffer = i});
        VEC_PUSH(arena, &launch.arguments, argument);
    }
    return launch;
}

Samples read_samples(const char *pattern, uint64_t blocks) {
    Samples samples = {0};
    glob_t files;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *name = strrchr(files.gl_pathv[i], '/') + 1;
        Launches launches;
        Error error;
        if (!launches_read(test_arena(), files.gl_pathv[i], 1, &launches, &error))
            fail_msg("%s", error.message);
        launch_shrink(launches.items, blocks);
        VEC_PUSH(
            test_arena(), &samples,
            (Sample){arena_printf(test_arena(), "%.*s", (int)strcspn(name, "."), name), launches.items[0]});
    }
    globfree(&files);
    return samples;
}

Samples hardware_samples(void) {
    return read_samples("samples/{workloads,faults,awkward,further,reported}/*.json", SAMPLE_BLOCKS);
}

Cubin *sample_cubin(const Sample *sample, int sm) {
    return open_cubin_file(arena_printf(test_arena(), "samples/cubins/%s.sm_%d.cubin", sample->name, sm));
}

uint64_t change_digest(size_t buffer, uint64_t offset, uint64_t before, uint64_t after) {
    return before == after ? 0 : hash_mix(hash_mix(offset * 64 + buffer) + after);
}

uint64_t probe_digest(const uint64_t results[static PROBE_CASES]) {
    uint64_t digest = 0;
    for (unsigned i = 0; i < PROBE_CASES; i++)
        digest = hash_mix(digest + results[i] + 1);
    return digest;
}
