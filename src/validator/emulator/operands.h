// Reads and writes the operands of the instruction being executed, for all lanes at once.
#pragma once

#include "validator/emulator/machine.h"

typedef struct {
    uint64_t at[WARP_LANES];
} WideLanes;

// 1 << lane. A table, because loops that shift by the lane's number do not vectorise.
extern const uint32_t lane_bits[WARP_LANES];

static inline bool in_mask(uint32_t mask, unsigned lane) {
    return mask & lane_bits[lane];
}

static inline uint32_t lane_bit_if(bool condition, unsigned lane) {
    return -(uint32_t)condition & lane_bits[lane];
}

static inline bool has(const Machine *m, Modifier modifier) {
    return m->step->modifiers[modifier / 64] >> modifier % 64 & 1;
}

static inline bool flushes_denormals(const Machine *m) {
    return has(m, MOD_FTZ) || has(m, MOD_FMZ);
}

static inline bool before_volta(const Machine *m) {
    return m->arch->family < FAMILY_VOLTA;
}

// The instruction's type modifier of that index; its last one if it has fewer; or else `usual`.
static inline NumberType type_or(const Machine *m, unsigned index, NumberType usual) {
    const Step *step = m->step;
    return step->type_count ? step->types[MIN(index, step->type_count - 1U)] : usual;
}

static inline Lanes *register_row(const Machine *m, unsigned number) {
    return (Lanes *)m->warp->registers.registers[number];
}

static inline Lanes broadcast(uint32_t value) {
#define EIGHT value, value, value, value, value, value, value, value
    return (Lanes){{EIGHT, EIGHT, EIGHT, EIGHT}};
#undef EIGHT
}

Lanes other_operand_word(Machine *m, const Operand *operand, unsigned word);

// One word of a register tuple, an immediate or a constant, with no negation or selection applied.
static inline Lanes operand_word(Machine *m, const Operand *operand, unsigned word) {
    if (operand->kind != OPERAND_REGISTER)
        return other_operand_word(m, operand, word);
    return *register_row(m, MIN(operand->reg + word, (unsigned)RZ));
}

static inline Lanes raw_input(Machine *m, unsigned index) {
    return operand_word(m, &m->step->inputs[index], 0);
}

static inline bool input_has(const Machine *m, unsigned index, unsigned flag) {
    return m->step->inputs[index].flags & flag;
}

WideLanes raw_wide_input(Machine *m, unsigned index);

// With - and ~ applied.
static inline Lanes integer_input(Machine *m, unsigned index) {
    Lanes value = raw_input(m, index);
    uint32_t increment = input_has(m, index, OPERAND_NEGATED);
    if (input_has(m, index, OPERAND_NEGATED | OPERAND_INVERTED))
        FOR_LANES (lane)
            value.at[lane] = ~value.at[lane] + increment;
    return value;
}

Lanes adjusted_float_input(Machine *m, unsigned index);

// With - and |x| applied to the sign bit, and denormals flushed under .FTZ.
static inline Lanes float_input(Machine *m, unsigned index) {
    bool is_plain = !flushes_denormals(m) && !input_has(m, index, OPERAND_ABSOLUTE | OPERAND_NEGATED);
    return is_plain ? raw_input(m, index) : adjusted_float_input(m, index);
}

// A NaN keeps its sign.
WideLanes double_input(Machine *m, unsigned index);

static inline double with_signs(double value, unsigned flags) {
    value = flags & OPERAND_ABSOLUTE ? __builtin_fabs(value) : value;
    return flags & OPERAND_NEGATED ? -value : value;
}

// .XORSIGN: each number that is not NaN takes the XOR of the signs that the inputs have in their registers.
void take_product_signs(Machine *m, Lanes *numbers, NumberType type);

// The first bit of the byte or half that a suffix such as .B2 or .H1 selects.
unsigned selected_bit(const Operand *operand);
// The selected part of a word, extended as its type says.
Lanes extended_input(Machine *m, unsigned index, NumberType type);

uint32_t predicate_input(const Machine *m, unsigned index);
uint32_t guard_lanes(const Machine *m);
// The lanes in which a test of the condition code, such as CC.NEU, holds.
uint32_t condition_lanes(Machine *m, Modifier test);

// Writes reach only the executing lanes. A uniform register takes the first of them.
void write_word(Machine *m, const Operand *operand, unsigned word, const Lanes *value);
// Under .CC this also sets the flags, as for an integer with no carry.
void write_output(Machine *m, const Lanes *value);
// Corrects those flags for an FP32 result.
void write_float_flags(Machine *m, const Lanes *value);
void write_wide_output(Machine *m, const WideLanes *value);
void write_predicate_operand(Machine *m, const Operand *operand, uint32_t value);
void write_flag(Machine *m, unsigned flag, uint32_t value);

static inline void write_predicate(Machine *m, unsigned index, uint32_t value) {
    write_predicate_operand(m, &m->step->predicate_outputs[index], value);
}

static inline uint32_t flag(const Machine *m, unsigned which) {
    return m->warp->registers.flags[which];
}

static inline Lanes select_lanes(uint32_t mask, const Lanes *chosen, const Lanes *otherwise) {
    Lanes result;
    FOR_LANES (lane) {
        uint32_t take = -(uint32_t)in_mask(mask, lane);
        result.at[lane] = (chosen->at[lane] & take) | (otherwise->at[lane] & ~take);
    }
    return result;
}

uint32_t zero_lanes(const Lanes *value);
uint32_t negative_lanes(const Lanes *value);

static inline uint32_t bit_select(uint32_t mask, uint32_t chosen, uint32_t otherwise) {
    return otherwise ^ ((chosen ^ otherwise) & mask);
}

// Each bit of the result is bit 4a + 2b + c of the table.
static inline uint32_t truth_table(uint32_t table, uint32_t a, uint32_t b, uint32_t c) {
#define PAIR(first) bit_select(c, -(table >> ((first) + 1) & 1), -(table >> (first)&1))
    return bit_select(a, bit_select(b, PAIR(6), PAIR(4)), bit_select(b, PAIR(2), PAIR(0)));
#undef PAIR
}

// MOD_AND, MOD_OR or MOD_XOR.
uint32_t combine(Modifier operation, uint32_t a, uint32_t b);

// The lanes with each outcome of a comparison; the rest are "greater".
typedef struct {
    uint32_t less, equal, unordered;
} Ordering;

Ordering order_integers(const Lanes *a, const Lanes *b, bool is_signed);
uint32_t lanes_satisfying(const Machine *m, Ordering ordering);

// These add to the instruction's ExecutionCount, and return `holds`: any outcome, whether a minimum or a
// maximum gave its last input, and a comparison of the first two inputs.
uint32_t count_outcome(Machine *m, uint32_t holds);
void count_clamp(Machine *m, const Lanes *result);
uint32_t count_comparison(Machine *m, uint32_t holds);

// The lanes in which the condition that the instruction computes holds, after the launch's Steer has had its
// say.
uint32_t steered_result(const Machine *m, uint32_t value);

// The endings of xSETP and xSET: combine a comparison with the predicate operand, and write it.
void write_comparison_predicates(Machine *m, uint32_t holds);
void write_comparison_value(Machine *m, uint32_t holds);
