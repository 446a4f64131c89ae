// The phrases that random kernels are made of.
//
// Registers: R0 the thread's number, R1 the stack, R2 and R4 its 128 bytes of input and output, R6 and R7
// scratch, R8 to R23 data, R24 to R26 loop counters, R28 a return address, R30 to R35 lanes.
//
//     {a|b}          one of these, which may nest
//     %r %w %q       a data register, pair or quad          %d     a data register, which %D repeats
//     %p             a predicate                            %g     a guard or nothing, which %G repeats
//     %n             a new label, which %N repeats
//     %i             32 random bits                         %x     a random PRMT selector
//     %1 to %5       an offset below 64, aligned to 1, 2, 4, 8 or 16 bytes
//     %6 to %9, %0   the same below 32
//     %c             the constant-bank offset of a word of the third parameter
//     %Y %Z          the mnemonics of a generic load and store
//     %L %S          the mnemonics of a global load and store       %M %A   the descriptor and the width of
//     their address
#pragma once

#include <stddef.h>

typedef enum {
    TOPIC_PACK,
    TOPIC_COMPUTE,
    TOPIC_SLOTS,
    TOPIC_INDEXED,
    TOPIC_SPLIT,
    TOPIC_WIDE,
    TOPIC_REDUNDANT,
    TOPICS
} Topic;

enum { FERMI = 1, KEPLER = 2, MAXWELL = 4, VOLTA = 8, OLD = FERMI | KEPLER | MAXWELL, ALL = OLD | VOLTA };

typedef struct {
    Topic topic;
    unsigned families;
    const char *text;
} Phrase;

// Ends with one that has no text.
extern const Phrase kernel_phrases[];
