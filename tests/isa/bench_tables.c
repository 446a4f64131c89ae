// bench_tables CUBIN...: the processor time that the table engine takes for one instruction.
#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "cubin/cubin.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "decoder/section.h"
#include "encoder/encode.h"
#include "encoder/parse.h"
#include "support/sass.h"

typedef struct {
    double decode, print, encode, parse;
    size_t instructions;
} Totals;

// The nanoseconds since the last call with this `start`.
static double lap(double *start) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    double before = *start;
    *start = (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
    return *start - before;
}

static void measure(Arena *arena, const Arch *arch, Bytes code, Totals *totals) {
    Instructions instructions;
    decode_section(arena, arch, code, &instructions); // so that page faults are not timed
    char(*texts)[MAX_INSTRUCTION_TEXT] = (void *)NEW(arena, char, instructions.count *MAX_INSTRUCTION_TEXT);
    Parts *parts = NEW(arena, Parts, instructions.count);
    double start = 0;
    lap(&start);
    VEC_EACH (instruction, &instructions)
        decode_instruction(arch, instruction->word, instruction->origin,
                           &parts[instruction - instructions.items], instruction);
    totals->decode += lap(&start);
    for (size_t i = 0; i < instructions.count; i++)
        print_instruction(arch, &instructions.items[i], NULL, texts[i]);
    totals->print += lap(&start);
    VEC_EACH (instruction, &instructions)
        encode_instruction(arch, instruction, instruction->origin, &instruction->word);
    totals->encode += lap(&start);
    Error error;
    for (size_t i = 0; i < instructions.count; i++)
        parse_instruction(arch, texts[i], instructions.items[i].origin, &parts[i], &instructions.items[i],
                          NULL, &error);
    totals->parse += lap(&start);
    totals->instructions += instructions.count;
}

int main(int argc, char **argv) {
    Totals totals = {0};
    for (int i = 1; i < argc; i++) {
        Arena *arena = test_arena();
        Bytes image;
        Cubin cubin;
        Error error;
        if (!file_read(arena, argv[i], &image, &error) || !cubin_open(arena, image, &cubin, &error)) {
            fprintf(stderr, "%s\n", error.message);
            return 2;
        }
        const Arch *arch = arch_find(cubin.sm);
        for (size_t j = 0; arch && j < cubin.functions.count; j++) {
            Arena *scratch = arena_child(arena);
            measure(scratch, arch, cubin.functions.items[j].code, &totals);
            arena_free(scratch);
        }
    }
    double count = (double)MAX(totals.instructions, 1U);
    printf("%zu instructions, ns each: decode %.0f, print %.0f, encode %.0f, parse %.0f\n",
           totals.instructions, totals.decode / count, totals.print / count, totals.encode / count,
           totals.parse / count);
    return 0;
}
