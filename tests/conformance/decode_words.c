// decode_words SM: reads lines of "WORD OFFSET" in hexadecimal, the word with 32 digits. For each it prints,
// between tabs: its text, its unit, what it reads, what it writes, and the round trip that failed, if any.
// On sm_50 to sm_62 the word's upper half is its control field.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decoder/decode.h"
#include "decoder/print.h"
#include "isa/access.h"
#include "support/round_trip.h"

#define UNIT_NAME(name, text) text,
static const char *const unit_names[] = {EACH_UNIT(UNIT_NAME)};

static void print_ranges(const LocationRange *ranges, unsigned count) {
    char name[8];
    putchar('\t');
    for (unsigned i = 0; i < count; i++)
        for (unsigned j = 0; j < ranges[i].count; j++)
            printf("%s ", location_name(ranges[i].first + j, name));
}

static void describe(const Arch *arch, Word word, uint32_t offset) {
    Instruction instruction;
    Parts parts;
    if (!decode_instruction(arch, (Word){word.low, arch->bundle_bytes ? 0 : word.high}, offset, &parts,
                            &instruction)) {
        puts("UNKNOWN\t\t\t\t");
        return;
    }
    if (arch->family == FAMILY_MAXWELL)
        instruction.control = control_unpack(word.high);
    char text[MAX_INSTRUCTION_TEXT];
    print_instruction(arch, &instruction, &(PrintOptions){.next_offset = offset + arch->word_bytes}, text);
    printf("%s\t%s", text, unit_names[instruction.form->unit]);
    Accesses accesses;
    instruction_accesses(&instruction, &accesses);
    print_ranges(accesses.reads, accesses.read_count);
    print_ranges(accesses.writes, accesses.write_count);
    const char *fault = failed_round_trip(arch, &instruction, offset);
    printf("\t%s\n", fault ? fault : "");
}

int main(int argc, char **argv) {
    const Arch *arch = argc == 2 ? arch_find((int)strtol(argv[1], NULL, 10)) : NULL;
    if (!arch) {
        fputs("usage: decode_words SM <WORDS\n", stderr);
        return 2;
    }
    char line[64];
    while (fgets(line, sizeof line, stdin) && strlen(line) > 32) {
        char *rest;
        Word word = {.low = strtoull(line + 16, &rest, 16)};
        line[16] = '\0';
        word.high = strtoull(line, NULL, 16);
        describe(arch, word, strtoul(rest, NULL, 16));
    }
    return 0;
}
