// Moves, logic, shifts, fields and bit counts.
#include "validator/emulator/operands.h"

enum { FULL_QUAD = 15 };

static void run_move(Machine *m) {
    if (m->step->input_count > 1 && m->step->inputs[1].value != FULL_QUAD)
        machine_stop(m, RUN_UNSUPPORTED, FAULT_NONE, "the emulator does not model a move of part of a quad");
    Lanes value = raw_input(m, 0);
    write_output(m, &value);
}

static void run_select(Machine *m) {
    Lanes a = raw_input(m, 0), b = raw_input(m, 1), result = select_lanes(predicate_input(m, 0), &a, &b);
    write_output(m, &result);
}

static void write_logic(Machine *m, const Lanes *result) {
    if (m->step->predicate_outputs[0].reg != PT) {
        uint32_t zero = zero_lanes(result), truth;
        if (before_volta(m)) {
            zero &= m->step->chains_zero ? flag(m, FLAG_ZERO) : ALL_LANES;
            truth = has(m, MOD_NZ) ? ~zero : has(m, MOD_Z) ? zero : has(m, MOD_T) ? ALL_LANES : 0;
        } else {
            truth = combine(has(m, MOD_PAND) ? MOD_AND : MOD_OR, ~zero, predicate_input(m, 0));
        }
        write_predicate(m, 0, count_outcome(m, truth));
    }
    write_output(m, result);
}

static Lanes apply_table(uint32_t table, const Lanes *a, const Lanes *b, const Lanes *c) {
    Lanes result;
    FOR_LANES (lane)
        result.at[lane] = truth_table(table, a->at[lane], b->at[lane], c->at[lane]);
    return result;
}

static void run_logic(Machine *m) {
    enum { A = 0xf0, B = 0xcc };
    Lanes a = integer_input(m, 0), b = integer_input(m, 1);
    Lanes result = apply_table(has(m, MOD_PASS_B) ? B : combine(m->step->combination, A, B), &a, &b, &b);
    write_logic(m, &result);
}

static void run_logic3(Machine *m) {
    Lanes a = raw_input(m, 0), b = raw_input(m, 1), c = raw_input(m, 2);
    Lanes result = apply_table(m->step->inputs[3].value, &a, &b, &c);
    write_logic(m, &result);
}

// Amounts of `limit` and more wrap under .W, and otherwise count as the limit.
static Lanes shift_amounts(Machine *m, unsigned index, uint32_t limit) {
    Lanes amounts = raw_input(m, index);
    uint32_t mask = has(m, MOD_W) ? limit - 1 : UINT32_MAX;
    FOR_LANES (lane)
        amounts.at[lane] = MIN(amounts.at[lane] & mask, limit);
    return amounts;
}

static uint32_t reverse_bits(uint32_t value) {
    value = __builtin_bswap32(value);
    value = (value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f);
    value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
    return (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
}

static Lanes reversible_input(Machine *m, bool reversed) {
    Lanes value = raw_input(m, 0);
    if (reversed)
        FOR_LANES (lane)
            value.at[lane] = reverse_bits(value.at[lane]);
    return value;
}

static void run_reverse(Machine *m) {
    Lanes value = reversible_input(m, true);
    write_output(m, &value);
}

static bool is_signed(const Machine *m) {
    return type_is_signed(type_or(m, 0, TYPE_S32));
}

static void run_shift_left(Machine *m) {
    Lanes a = raw_input(m, 0), amounts = shift_amounts(m, 1, 32);
    FOR_LANES (lane)
        a.at[lane] = (uint32_t)((uint64_t)a.at[lane] << amounts.at[lane]);
    write_output(m, &a);
}

static void run_shift_right(Machine *m) {
    Lanes a = reversible_input(m, has(m, MOD_BREV)), amounts = shift_amounts(m, 1, 32);
    int64_t keep = is_signed(m) ? -1 : (int64_t)UINT32_MAX;
    FOR_LANES (lane)
        a.at[lane] = (uint32_t)(((int32_t)a.at[lane] & keep) >> amounts.at[lane]);
    write_output(m, &a);
}

// Shifts the pair of the third and first inputs. Before sm_70 a left shift always gives the upper word.
static void run_funnel_shift(Machine *m) {
    NumberType type = type_or(m, 0, TYPE_U32);
    Lanes low = raw_input(m, 0), amounts = shift_amounts(m, 1, type_bits(type)), high = raw_input(m, 2);
    bool left = has(m, MOD_L);
    unsigned word = has(m, MOD_HI) || (left && before_volta(m)) ? 32 : 0;
    uint64_t sign = type_is_signed(type) ? UINT64_MAX : 0;
    FOR_LANES (lane) {
        uint64_t pair = (uint64_t)high.at[lane] << 32 | low.at[lane], fill = left ? 0 : -(pair >> 63) & sign;
        unsigned amount = amounts.at[lane];
        pair = amount == 64 ? fill : left ? pair << amount : ((pair ^ fill) >> amount) ^ fill;
        low.at[lane] = (uint32_t)(pair >> word);
    }
    write_output(m, &low);
}

// A field is given by its first bit in the low byte and its length in the next.
static void run_extract(Machine *m) {
    Lanes a = reversible_input(m, has(m, MOD_BREV)), fields = raw_input(m, 1);
    int64_t keep = is_signed(m) ? -1 : (int64_t)UINT32_MAX;
    FOR_LANES (lane) {
        unsigned first = MIN(fields.at[lane] & 0xff, 32U), length = MIN(fields.at[lane] >> 8 & 0xff, 32U);
        uint64_t field = (uint64_t)(((int32_t)a.at[lane] & keep) >> first) & low_mask(length);
        a.at[lane] = keep < 0 && length ? (uint32_t)sign_extend(field, length) : (uint32_t)field;
    }
    write_output(m, &a);
}

static void run_insert(Machine *m) {
    Lanes a = raw_input(m, 0), fields = raw_input(m, 1), base = raw_input(m, 2);
    FOR_LANES (lane) {
        unsigned first = MIN(fields.at[lane] & 0xff, 32U), length = MIN(fields.at[lane] >> 8 & 0xff, 32U);
        uint32_t mask = (uint32_t)(low_mask(length) << first);
        base.at[lane] = (base.at[lane] & ~mask) | ((uint32_t)((uint64_t)a.at[lane] << first) & mask);
    }
    write_output(m, &base);
}

static void run_mask(Machine *m) {
    Lanes first = shift_amounts(m, 0, 32), lengths = shift_amounts(m, 1, 32);
    FOR_LANES (lane)
        first.at[lane] = (uint32_t)(low_mask(lengths.at[lane]) << first.at[lane]);
    write_output(m, &first);
}

static void run_extend(Machine *m) {
    Lanes a = raw_input(m, 0), lengths = shift_amounts(m, 1, 32);
    bool extends_sign = is_signed(m);
    FOR_LANES (lane) {
        unsigned length = lengths.at[lane];
        a.at[lane] = extends_sign && length ? (uint32_t)sign_extend(a.at[lane], length)
                                            : a.at[lane] & low_mask(length);
    }
    write_output(m, &a);
}

// In PRMT's other modes, the selector's two low bits choose one of four fixed selectors.
static Lanes permute_selectors(Machine *m) {
    static const struct {
        Modifier mode;
        uint16_t selectors[4];
    } modes[] = {{MOD_F4E, {0x3210, 0x4321, 0x5432, 0x6543}}, {MOD_B4E, {0x5670, 0x6701, 0x7012, 0x0123}},
                 {MOD_RC8, {0x0000, 0x1111, 0x2222, 0x3333}}, {MOD_ECL, {0x3210, 0x3211, 0x3222, 0x3333}},
                 {MOD_ECR, {0x0000, 0x1110, 0x2210, 0x3210}}, {MOD_RC16, {0x1010, 0x3232, 0x1010, 0x3232}}};
    Lanes selectors = raw_input(m, 1);
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        if (has(m, modes[i].mode))
            FOR_LANES (lane)
                selectors.at[lane] = modes[i].selectors[selectors.at[lane] % 4];
    return selectors;
}

static void run_permute(Machine *m) {
    Lanes low = raw_input(m, 0), selectors = permute_selectors(m), high = raw_input(m, 2);
    FOR_LANES (lane) {
        uint64_t pair = (uint64_t)high.at[lane] << 32 | low.at[lane];
        uint32_t result = 0;
        for (unsigned i = 0; i < 4; i++) {
            unsigned selector = selectors.at[lane] >> 4 * i;
            int8_t byte = (int8_t)(pair >> 8 * (selector % 8));
            result |= (uint32_t)(uint8_t)(selector & 8 ? byte >> 7 : byte) << 8 * i;
        }
        low.at[lane] = result;
    }
    write_output(m, &low);
}

// Kepler counts the bits that two inputs have in common.
static void run_population_count(Machine *m) {
    Lanes a = integer_input(m, 0), b = integer_input(m, m->step->input_count - 1);
    FOR_LANES (lane)
        a.at[lane] = __builtin_popcount(a.at[lane] & b.at[lane]);
    write_output(m, &a);
}

static void run_find_leading_one(Machine *m) {
    Lanes a = integer_input(m, 0);
    bool skips_sign = is_signed(m), as_shift = has(m, MOD_SH);
    FOR_LANES (lane) {
        uint32_t bits = skips_sign && a.at[lane] & SIGN_BIT ? ~a.at[lane] : a.at[lane];
        a.at[lane] = !bits ? -1 : as_shift ? __builtin_clz(bits) : 31 - __builtin_clz(bits);
    }
    write_predicate(m, 0, ~negative_lanes(&a));
    write_output(m, &a);
}

const Semantics bit_semantics[] = {
    {"MOV MOV32I UMOV", run_move, "", PATH_FIXED, 0},
    {"SEL USEL", run_select, "", PATH_FIXED, 0},
    {"LOP LOP32I", run_logic, "AND OR XOR PASS_B X T Z NZ", PATH_FIXED, 0},
    {"LOP3 ULOP3", run_logic3, "LUT PAND X T Z NZ", PATH_FIXED, 0},
    {"SHL", run_shift_left, "W", PATH_FIXED, 0},
    {"SHR", run_shift_right, "W U32 BREV", PATH_FIXED, 0},
    {"SHF USHF", run_funnel_shift, "L R W HI U32 S32 U64 S64", PATH_FIXED, 0},
    {"BFE", run_extract, "U32 BREV", PATH_FIXED, 0},
    {"BFI", run_insert, "", PATH_FIXED, 0},
    {"BMSK UBMSK", run_mask, "W", PATH_FIXED, 0},
    {"SGXT USGXT", run_extend, "W U32", PATH_FIXED, 0},
    {"PRMT UPRMT", run_permute, "F4E B4E RC8 ECL ECR RC16", PATH_FIXED, 0},
    {"BREV", run_reverse, "", PATH_SFU, 0},
    {"UBREV", run_reverse, "", PATH_FIXED, 0},
    {"POPC", run_population_count, "", PATH_SFU, 0},
    {"UPOPC", run_population_count, "", PATH_FIXED, 0},
    {"FLO", run_find_leading_one, "U32 SH", PATH_SFU, 0},
    {"UFLO", run_find_leading_one, "U32 SH", PATH_FIXED, 0},
    {0},
};
