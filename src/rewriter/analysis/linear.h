// Words as linear functions of the values that are at hand at one point of a block, modulo 2^32. They let a
// pass compare addresses that the code has yet to compute.
#pragma once

#include "rewriter/ir/builder.h"

enum { MAX_TERMS = 8 };

// A field of a value, times a factor that is not zero.
typedef struct {
    Value *value;
    uint8_t from, width;
    bool is_signed;
    uint32_t factor;
} Term;

typedef struct {
    uint32_t constant;
    unsigned count;
    Term terms[MAX_TERMS];
} Linear;

// Adds `factor` times `other`. False, and `sum` is spoilt, if that takes too many terms.
bool add_linear(Linear *sum, const Linear *other, uint32_t factor);

typedef struct Linearizer Linearizer;

// `numbers` are those of number_insts.
Linearizer *linearizer_begin(Arena *arena, const Function *function, const uint32_t *numbers);
// The forms that follow can be computed just before this instruction. With `looks_far` they go back through
// other blocks, and hold there too, but a term may be a value that is no longer live.
void set_linear_point(Linearizer *linearizer, const Inst *point, bool looks_far);

// The low word of the address of an access at or after the point, in its block. False if it rests on
// something that cannot be had at the point, such as a later load.
bool linear_address(Linearizer *linearizer, const Inst *access, Linear *address);

// About how many instructions build_linear takes.
unsigned linear_cost(const Linearizer *linearizer, const Linear *form);
// The builder must be at the point, and the block from there on as it was when the form was found.
Value *build_linear(const Linearizer *linearizer, Builder *builder, const Linear *form);
