// The GPU's number formats, and exact conversions between them.
#pragma once

#include "base/bytes.h"

typedef enum {
    TYPE_U8,
    TYPE_S8,
    TYPE_U16,
    TYPE_S16,
    TYPE_U32,
    TYPE_S32,
    TYPE_U64,
    TYPE_S64,
    TYPE_F16,
    TYPE_BF16,
    TYPE_F32,
    TYPE_F64,
    TYPE_TF32,
    TYPE_E4M3,
    TYPE_E5M2,
} NumberType;

typedef enum { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP } Rounding;

__extension__ typedef __int128 Int128;

#define SIGN_BIT UINT32_C(0x80000000)
#define FLOAT_NAN UINT32_C(0x7fffffff)
#define DOUBLE_NAN UINT64_C(0xfff8000000000000)
#define DOUBLE_QUIET (UINT64_C(1) << 51)
#define FLOAT_INFINITY UINT32_C(0x7f800000)
#define FLOAT_ONE UINT32_C(0x3f800000)

static inline bool type_is_float(NumberType type) {
    return type >= TYPE_F16;
}

static inline bool type_is_signed(NumberType type) {
    return type & 1;
}

static inline unsigned type_bits(NumberType type) {
    static const uint8_t bits[] = {8, 8, 16, 16, 32, 32, 64, 64, 16, 16, 32, 64, 19, 8, 8};
    return bits[type];
}

// The integer in the low bits.
static inline Int128 integer_value(NumberType type, uint64_t bits) {
    return type_is_signed(type) ? (Int128)sign_extend(bits, type_bits(type))
                                : (Int128)(bits & low_mask(type_bits(type)));
}

static inline Int128 integer_clamp(NumberType type, Int128 value) {
    Int128 largest = low_mask(type_bits(type) - type_is_signed(type));
    Int128 smallest = type_is_signed(type) ? -largest - 1 : 0;
    return MIN(MAX(value, smallest), largest);
}

static inline float as_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_bits(float value) {
    return load_bytes(&value, sizeof value);
}

static inline double as_double(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t double_bits(double value) {
    return load_bytes(&value, sizeof value);
}

// The float in the low bits. Every format fits a double exactly.
double float_decode(NumberType type, uint64_t bits);
// NaN becomes the format's canonical one: all ones, with no sign.
uint64_t float_encode(NumberType type, double value, Rounding rounding);
// Gives zero for what would be below the normal range if the exponent had no limit.
uint64_t float_encode_flushing(NumberType type, double value, Rounding rounding);
uint64_t float_from_integer(NumberType type, Int128 value, Rounding rounding);
uint64_t float_flush(NumberType type, uint64_t bits);
uint64_t float_largest(NumberType type);
unsigned float_fraction_bits(NumberType type);

double round_to_integral(double value, Rounding rounding);

// Clamps to [0, 1], where NaN and -0 give 0.
static inline double saturate(double value) {
    return value > 0 ? MIN(value, 1) : 0;
}

// Orders -0 below 0, and prefers a number to NaN.
bool first_is_extreme(double a, double b, bool minimum);

double float_extreme(double a, double b, bool minimum, bool nan_wins);

// A comparison, as the set of outcomes that satisfy it.
enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 };

static inline unsigned float_outcome(double a, double b) {
    return a < b ? IF_LESS : a == b ? IF_EQUAL : a > b ? IF_GREATER : IF_UNORDERED;
}

// a * b + c for factors of up to 26 bits, such that rounding it to such a format rounds only once.
double narrow_fma(double a, double b, double c);
