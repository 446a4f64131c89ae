#include "validator/emulator/numbers.h"

#include <math.h>

typedef struct {
    int fraction_bits, bias;
    uint64_t sign, infinity;
} Format;

static Format format_of(NumberType type) {
    static const uint8_t fractions[] = {[TYPE_F16] = 10,  [TYPE_BF16] = 7, [TYPE_F32] = 23, [TYPE_F64] = 52,
                                        [TYPE_TF32] = 10, [TYPE_E4M3] = 3, [TYPE_E5M2] = 2};
    int fraction_bits = fractions[type], exponent_bits = (int)type_bits(type) - 1 - fraction_bits;
    uint64_t sign = UINT64_C(1) << (type_bits(type) - 1);
    // E4M3 has no infinity: its top exponent holds numbers, and only all ones is NaN.
    uint64_t infinity = type == TYPE_E4M3 ? sign - 1 : low_mask(exponent_bits) << fraction_bits;
    return (Format){fraction_bits, (int)low_mask(exponent_bits - 1), sign, infinity};
}

double float_decode(NumberType type, uint64_t bits) {
    if (type == TYPE_F64)
        return as_double(bits);
    if (type == TYPE_F32)
        return as_float(bits);
    Format format = format_of(type);
    uint64_t magnitude = bits & (format.sign - 1);
    double value;
    if (magnitude >= format.infinity) {
        value = magnitude == format.infinity && type != TYPE_E4M3 ? INFINITY : NAN;
    } else {
        int exponent = MAX((int)(magnitude >> format.fraction_bits), 1);
        uint64_t significand = magnitude - ((uint64_t)(exponent - 1) << format.fraction_bits);
        uint64_t unit = (uint64_t)(exponent - format.bias - format.fraction_bits + 1023) << 52;
        value = (double)significand * as_double(unit);
    }
    return bits & format.sign ? -value : value;
}

// Rounds significand * 2^exponent, where the significand is not 0.
static uint64_t pack(NumberType type, bool negative, uint64_t significand, int exponent, Rounding rounding) {
    Format format = format_of(type);
    int leading = __builtin_clzll(significand);
    int biased = exponent + 63 - leading + format.bias;
    int dropped = MIN(63 - format.fraction_bits + MAX(1 - biased, 0), 66);
    Int128 aligned = significand << leading, half = (Int128)1 << (dropped - 1);
    Int128 rest = aligned & (2 * half - 1);
    uint64_t kept = (uint64_t)(aligned >> dropped);
    bool away = rounding == (negative ? ROUND_DOWN : ROUND_UP);
    kept += rounding == ROUND_NEAREST ? rest > half || (rest == half && kept & 1) : away && rest;
    uint64_t magnitude = ((uint64_t)MAX(biased - 1, 0) << format.fraction_bits) + kept;
    if (magnitude >= format.infinity)
        magnitude = rounding == ROUND_NEAREST || away ? format.infinity : format.infinity - 1;
    return magnitude | (negative ? format.sign : 0);
}

uint64_t float_encode(NumberType type, double value, Rounding rounding) {
    if (isnan(value))
        return format_of(type).sign - 1;
    if (type == TYPE_F64)
        return double_bits(value);
    if (type == TYPE_F32 && rounding == ROUND_NEAREST)
        return float_bits((float)value);
    if (value == 0 || isinf(value))
        return (signbit(value) ? format_of(type).sign : 0) | (value == 0 ? 0 : format_of(type).infinity);
    uint64_t bits = double_bits(fabs(value));
    int exponent = MAX((int)(bits >> 52), 1);
    return pack(type, value < 0, bits - ((uint64_t)(exponent - 1) << 52), exponent - 1075, rounding);
}

uint64_t float_encode_flushing(NumberType type, double value, Rounding rounding) {
    Format format = format_of(type);
    uint64_t bits = float_encode(type, value, rounding), smallest = UINT64_C(1) << format.fraction_bits;
    if ((bits & ~format.sign) == smallest &&
        (float_encode(type, 2 * value, rounding) & ~format.sign) < 2 * smallest)
        return bits & format.sign;
    return float_flush(type, bits);
}

uint64_t float_from_integer(NumberType type, Int128 value, Rounding rounding) {
    if (type == TYPE_F32 && rounding == ROUND_NEAREST && value == (int64_t)value)
        return float_bits((float)(int64_t)value);
    return value ? pack(type, value < 0, (uint64_t)(value < 0 ? -value : value), 0, rounding) : 0;
}

uint64_t float_flush(NumberType type, uint64_t bits) {
    Format format = format_of(type);
    return bits & format.infinity ? bits : bits & format.sign;
}

unsigned float_fraction_bits(NumberType type) {
    return format_of(type).fraction_bits;
}

uint64_t float_largest(NumberType type) {
    return format_of(type).infinity - 1;
}

double round_to_integral(double value, Rounding rounding) {
    switch (rounding) {
    case ROUND_TO_ZERO:
        return trunc(value);
    case ROUND_DOWN:
        return floor(value);
    case ROUND_UP:
        return ceil(value);
    default:
        return rint(value);
    }
}

bool first_is_extreme(double a, double b, bool minimum) {
    if (isnan(a) || isnan(b))
        return !isnan(a);
    if (a == b)
        return minimum == (signbit(a) || !signbit(b));
    return (a < b) == minimum;
}

double float_extreme(double a, double b, bool minimum, bool nan_wins) {
    if (nan_wins && (isnan(a) || isnan(b)))
        return NAN;
    return first_is_extreme(a, b, minimum) ? a : b;
}

// The product is exact. An inexact sum is moved to its odd neighbour, which no later rounding takes for a
// tie.
double narrow_fma(double a, double b, double c) {
    double product = a * b, sum = product + c, share = sum - product;
    double error = (product - (sum - share)) + (c - share);
    if (!isfinite(sum) || error == 0 || double_bits(sum) & 1)
        return sum;
    return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}
