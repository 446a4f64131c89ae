// Builds conversions to float, and arithmetic on all the bytes or halves of a word at once.
#pragma once

#include "rewriter/target/build.h"

// An integer of 8 or 16 bits, at a multiple of its width in a register.
typedef struct {
    unsigned from, width;
    bool is_signed;
} Lane;

// Whether it only converts an integer register of at most 32 bits to a float, on the slow unit.
bool is_plain_conversion(const Instruction *instruction);

// The issue slots that pass while the slow unit does one operation for a warp.
unsigned slow_unit_cycles(const Arch *arch);

// One instruction, on the slow unit.
void build_slow_conversion(Builder *builder, unsigned to, unsigned word, Lane lane);
// One or two instructions elsewhere. `word` holds an integer between -2^22 and 2^22.
void build_fast_conversion(Builder *builder, unsigned to, unsigned word);

typedef enum { LANES_SUM, LANES_AVERAGE_DOWN, LANES_AVERAGE_UP } LaneArithmetic;

// On unsigned lanes of `width` bits; sums wrap. `to` and `scratch` must differ from `a` and `b`.
void build_lane_arithmetic(Builder *builder, LaneArithmetic arithmetic, unsigned width, unsigned to,
                           unsigned a, unsigned b, unsigned scratch);

// Whether its first result says only that the register `operand` equals `number`.
bool tests_equality(const Instruction *instruction, unsigned *operand, uint32_t *number);

// Predicate n, for each n in `mask`, becomes bit n of a byte of `word`. Before sm_50 that must be byte 0.
void build_unpack_predicates(Builder *builder, unsigned word, unsigned byte, unsigned mask);

static inline bool can_unpack_any_byte(const Arch *arch) {
    return arch->family >= FAMILY_MAXWELL;
}

// to = predicate ? from : to, where possible on another pipe than a select's. The builder must have no guard.
void build_overwrite_if(Builder *builder, unsigned to, unsigned predicate, unsigned from);
