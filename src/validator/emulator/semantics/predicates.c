// Logic on predicates and on the condition code, and their moves to and from registers.
#include "validator/emulator/operands.h"

// PSET and PSETP: their first modifier of AND, OR and XOR joins the first two predicates.
static uint32_t first_combination(const Machine *m) {
    const Instruction *instruction = m->step->instruction;
    unsigned i = 0;
    while (instruction->modifiers[i] != MOD_AND && instruction->modifiers[i] != MOD_OR &&
           instruction->modifiers[i] != MOD_XOR)
        i++;
    return combine(instruction->modifiers[i], predicate_input(m, 0), predicate_input(m, 1));
}

static void run_combine_to_predicates(Machine *m) {
    write_comparison_predicates(m, first_combination(m));
}

static void run_combine_to_value(Machine *m) {
    write_comparison_value(m, first_combination(m));
}

static uint32_t tested_condition(Machine *m) {
    const uint16_t *modifier = m->step->instruction->modifiers;
    while (*modifier == MOD_NONE || *modifier == MOD_BF)
        modifier++;
    return condition_lanes(m, *modifier);
}

static void run_condition_to_predicates(Machine *m) {
    write_comparison_predicates(m, tested_condition(m));
}

static void run_condition_to_value(Machine *m) {
    write_comparison_value(m, tested_condition(m));
}

// After the two results come three sources, each a predicate or a register's sign, and two tables.
static void run_predicate_table(Machine *m) {
    const Step *step = m->step;
    uint32_t sources[3];
    unsigned predicates = 0, inputs = 0;
    for (unsigned i = 0; i < 3; i++) {
        if (has_suffix(&step->instruction->operands[2 + i], MOD_SIGN)) {
            Lanes value = raw_input(m, inputs++);
            sources[i] = negative_lanes(&value);
        } else {
            sources[i] = predicate_input(m, predicates++);
        }
    }
    for (unsigned i = 2; i-- > 0;)
        write_predicate(m, i,
                        truth_table(step->inputs[inputs + i].value, sources[0], sources[1], sources[2]));
}

enum { KEPLER_FIRST_FLAG = 12, PACKED_BITS = 16 };

// The predicate or flag that is bit `bit` of P2R's and R2P's value, or NULL.
static uint32_t *packed_bit(Machine *m, unsigned bit) {
    WarpRegisters *registers = &m->warp->registers;
    if (m->step->name == MOD_CC)
        return bit < CONDITION_FLAGS ? &registers->flags[bit] : NULL;
    if (bit >= KEPLER_FIRST_FLAG && m->arch->family <= FAMILY_KEPLER)
        return &registers->flags[bit - KEPLER_FIRST_FLAG];
    bool uniform = m->step->variant == OPERAND_UNIFORM_PREDICATES;
    return bit < PT ? (uniform ? registers->uniform_predicates : registers->predicates) + bit : NULL;
}

static unsigned packed_position(const Machine *m) {
    return has(m, MOD_B1)                     ? 8
           : has(m, MOD_B2) || has(m, MOD_H1) ? 16
           : has(m, MOD_B3)                   ? 24
                                              : selected_bit(m->step->inputs);
}

static void run_pack_predicates(Machine *m) {
    Lanes value = raw_input(m, 0), masks = raw_input(m, 1);
    unsigned first = packed_position(m), width = m->arch->family <= FAMILY_KEPLER ? PACKED_BITS : 8;
    for (unsigned bit = 0; bit < width; bit++) {
        const uint32_t *source = packed_bit(m, bit);
        uint32_t truth = source ? *source : 0;
        FOR_LANES (lane)
            value.at[lane] = bit_select((masks.at[lane] & 1U << bit) << first,
                                        -(uint32_t)in_mask(truth, lane), value.at[lane]);
    }
    write_output(m, &value);
}

static void run_unpack_predicates(Machine *m) {
    Lanes value = raw_input(m, 0), masks = raw_input(m, 1);
    unsigned first = packed_position(m);
    uint32_t lanes = m->step->variant == OPERAND_UNIFORM_PREDICATES ? ALL_LANES : m->lanes;
    for (unsigned bit = 0; bit < PACKED_BITS; bit++) {
        uint32_t *target = packed_bit(m, bit), chosen = 0, truth = 0;
        if (!target)
            continue;
        FOR_LANES (lane) {
            chosen |= lane_bit_if(masks.at[lane] >> bit & 1, lane);
            truth |= lane_bit_if(value.at[lane] >> first >> bit & 1, lane);
        }
        *target = bit_select(chosen & lanes, truth, *target);
    }
}

const Semantics predicate_semantics[] = {
    {"PSETP", run_combine_to_predicates, "AND OR XOR", PATH_FIXED, 0},
    {"PSET", run_combine_to_value, "AND OR XOR BF", PATH_FIXED, 0},
    {"CSETP", run_condition_to_predicates, NULL, PATH_FIXED, 0},
    {"CSET", run_condition_to_value, NULL, PATH_FIXED, 0},
    {"PLOP3 UPLOP3", run_predicate_table, "LUT SIGN", PATH_FIXED, 0},
    {"P2R UP2UR", run_pack_predicates, "B1 B2 B3 H1", PATH_FIXED, 0},
    {"R2P UR2UP", run_unpack_predicates, "B1 B2 B3 H1", PATH_FIXED, 0},
    {0},
};
