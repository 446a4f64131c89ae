// Pairs of FP16 or BF16 numbers.
#include "validator/emulator/operands.h"

typedef enum { ADD, MULTIPLY, FUSED } Arithmetic;

typedef struct {
    double at[2][WARP_LANES]; // the lower halves, then the upper
} Pairs;

static NumberType half_type(const Machine *m) {
    return has(m, MOD_BF16_V2) ? TYPE_BF16 : TYPE_F16;
}

static Pairs pair_input(Machine *m, unsigned index) {
    const Operand *operand = &m->step->inputs[index];
    // Before sm_70 a constant is one FP32 number, like a register with .F32.
    bool is_float = has_suffix(operand, MOD_F32) || (before_volta(m) && operand->kind == OPERAND_CONSTANT);
    bool negates_upper = has_suffix(operand, MOD_H0_NH1), flush = flushes_denormals(m);
    NumberType type = half_type(m);
    Lanes words = raw_input(m, index);
    Pairs pairs;
    for (unsigned half = 0; half < 2; half++) {
        unsigned first = has_suffix(operand, MOD_H0_H0) ? 0 : has_suffix(operand, MOD_H1_H1) ? 16 : 16 * half;
        FOR_LANES (lane) {
            uint64_t bits = is_float ? float_encode(type, as_float(words.at[lane]), ROUND_TO_ZERO)
                                     : words.at[lane] >> first & 0xffff;
            double value =
                with_signs(float_decode(type, flush ? float_flush(type, bits) : bits), operand->flags);
            pairs.at[half][lane] = half && negates_upper ? -value : value;
        }
    }
    return pairs;
}

static Lanes encode_halves(const Machine *m, const double values[static WARP_LANES], NumberType type) {
    bool saturates = has(m, MOD_SAT), rectifies = has(m, MOD_RELU), flush = flushes_denormals(m);
    Lanes halves;
    FOR_LANES (lane) {
        double value = saturates ? saturate(values[lane]) : rectifies && values[lane] <= 0 ? 0 : values[lane];
        halves.at[lane] = (flush ? float_encode_flushing : float_encode)(type, value, ROUND_NEAREST);
    }
    return halves;
}

static Lanes pack_pairs(Machine *m, const Pairs *pairs) {
    if (has(m, MOD_F32))
        return encode_halves(m, pairs->at[0], TYPE_F32);
    Lanes low = encode_halves(m, pairs->at[0], half_type(m)),
          high = encode_halves(m, pairs->at[1], half_type(m));
    Lanes old = operand_word(m, &m->step->output, 0);
    uint32_t kept = has(m, MOD_MRG_H0) ? 0xffff0000 : has(m, MOD_MRG_H1) ? 0xffff : 0;
    FOR_LANES (lane)
        low.at[lane] = bit_select(kept, old.at[lane], high.at[lane] << 16 | low.at[lane]);
    return low;
}

static void run_arithmetic(Machine *m) {
    Arithmetic arithmetic = m->step->variant;
    Pairs a = pair_input(m, 0), b = pair_input(m, 1), c = arithmetic == FUSED ? pair_input(m, 2) : b;
    bool zero_wins = has(m, MOD_FMZ);
    for (unsigned half = 0; half < 2; half++)
        FOR_LANES (lane) {
            double x = a.at[half][lane], y = arithmetic == ADD ? 1 : b.at[half][lane];
            if (zero_wins && (x == 0 || y == 0))
                x = y = 0;
            a.at[half][lane] = arithmetic == MULTIPLY ? x * y : narrow_fma(x, y, c.at[half][lane]);
        }
    Lanes result = pack_pairs(m, &a);
    write_output(m, &result);
}

static void run_extreme(Machine *m) {
    bool nan_wins = has(m, MOD_NAN);
    uint32_t minimum = predicate_input(m, 0);
    Pairs a = pair_input(m, 0);
    for (unsigned i = 1; i < m->step->input_count; i++) {
        Pairs b = pair_input(m, i);
        for (unsigned half = 0; half < 2; half++)
            FOR_LANES (lane)
                a.at[half][lane] =
                    float_extreme(a.at[half][lane], b.at[half][lane], in_mask(minimum, lane), nan_wins);
    }
    Lanes result = pack_pairs(m, &a);
    if (has(m, MOD_XORSIGN))
        take_product_signs(m, &result, half_type(m));
    write_output(m, &result);
}

static void compare_inputs(Machine *m, uint32_t holds[static 2]) {
    Pairs a = pair_input(m, 0), b = pair_input(m, 1);
    for (unsigned half = 0; half < 2; half++) {
        holds[half] = 0;
        FOR_LANES (lane)
            holds[half] |=
                lane_bit_if(m->step->comparison & float_outcome(a.at[half][lane], b.at[half][lane]), lane);
    }
}

static void run_set_predicates(Machine *m) {
    uint32_t holds[2], other = predicate_input(m, 0);
    compare_inputs(m, holds);
    if (has(m, MOD_H_AND))
        write_comparison_predicates(m, holds[0] & holds[1]);
    else
        for (unsigned half = 0; half < 2; half++)
            write_predicate(m, half, combine(m->step->combination, holds[half], other));
}

static void run_set(Machine *m) {
    uint32_t holds[2], truth = has(m, MOD_BF) ? float_encode(half_type(m), 1, ROUND_NEAREST) : 0xffff;
    compare_inputs(m, holds);
    Lanes result = {0};
    for (unsigned half = 0; half < 2; half++)
        FOR_LANES_IN (lane, combine(m->step->combination, holds[half], predicate_input(m, 0)))
            result.at[lane] |= truth << 16 * half;
    write_output(m, &result);
}

#define FORMATS "H0_H0 H1_H1 H0_NH1 F32 BF16_V2 FTZ"
#define ARITHMETIC FORMATS " FMZ SAT MRG_H0 MRG_H1"

const Semantics half_semantics[] = {
    {"HADD2 HADD2_32I", run_arithmetic, ARITHMETIC, PATH_VARIABLE, ADD},
    {"HMUL2 HMUL2_32I", run_arithmetic, ARITHMETIC, PATH_VARIABLE, MULTIPLY},
    {"HFMA2 HFMA2_32I", run_arithmetic, ARITHMETIC " RELU MMA", PATH_VARIABLE, FUSED},
    {"HMNMX2 VHMNMX", run_extreme, FORMATS " NAN XORSIGN", PATH_VARIABLE, 0},
    {"HSETP2", run_set_predicates, FLOAT_TESTS " " FORMATS " H_AND", PATH_VARIABLE, 0},
    {"HSET2", run_set, FLOAT_TESTS " " FORMATS " BF", PATH_VARIABLE, 0},
    {0},
};
