#include "isa/float_text.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"

typedef struct {
    int exponent_bits, fraction_bits;
} Format;

static Format format_of(OperandKind kind) {
    switch (kind) {
    case OPERAND_F16:
        return (Format){5, 10};
    case OPERAND_BF16:
        return (Format){8, 7};
    case OPERAND_F32:
        return (Format){8, 23};
    default:
        return (Format){11, 20};
    }
}

static int bias_of(Format format) {
    return (1 << (format.exponent_bits - 1)) - 1;
}

// The host program may have set a locale with a decimal comma.
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

// "%.20g" for significand / 2^shift, between 0.001 and 10^9, where snprintf would take ten times as long.
static size_t moderate_to_text(uint32_t significand, int shift, char *text) {
    enum { DIGITS = 20, MOST_LEADING_ZEROS = 3, ROOM = DIGITS + MOST_LEADING_ZEROS + 1 };
    __extension__ typedef unsigned __int128 Wide;
    const uint64_t half = 10000000000U; // 10 to the power of half the digits
    Wide scaled = (Wide)significand << MAX(-shift, 0), one = (Wide)1 << MAX(shift, 0);
    int decimals = 0;
    for (const Wide least = one * half * (half / 10); scaled < least; scaled *= 10)
        decimals++;
    Wide whole = scaled >> MAX(shift, 0), twice_the_rest = 2 * (scaled & (one - 1));
    whole += twice_the_rest > one || (twice_the_rest == one && whole & 1);

    char digits[ROOM];
    uint64_t parts[2] = {(uint64_t)(whole % half), (uint64_t)(whole / half)};
    for (int i = 0; i < ROOM; i++) {
        uint64_t *part = &parts[i >= DIGITS / 2];
        digits[ROOM - 1 - i] = (char)('0' + *part % 10);
        *part /= 10;
    }
    const char *point = digits + ROOM - decimals, *first = MIN(digits + ROOM - DIGITS, point - 1),
               *end = digits + ROOM;
    while (end > point && end[-1] == '0')
        end--;
    char *at = mempcpy(text, first, (size_t)(point - first));
    if (end > point)
        at = mempcpy(stpcpy(at, "."), point, (size_t)(end - point));
    *at = '\0';
    return (size_t)(at - text);
}

size_t float_to_text(OperandKind kind, uint32_t bits, char text[static MAX_FLOAT_TEXT]) {
    Format format = format_of(kind);
    uint32_t fraction = bits & low_mask(format.fraction_bits);
    int exponent = (int)(bits >> format.fraction_bits & low_mask(format.exponent_bits));
    bool negative = bits >> (format.exponent_bits + format.fraction_bits) & 1;
    if (exponent == (int)low_mask(format.exponent_bits)) {
        const char *name = !fraction ? "INF" : fraction >> (format.fraction_bits - 1) ? "QNAN" : "SNAN";
        return (size_t)snprintf(text, MAX_FLOAT_TEXT, "%c%s ", negative ? '-' : '+', name);
    }
    uint32_t significand = fraction | (exponent ? 1U << format.fraction_bits : 0);
    int shift = bias_of(format) + format.fraction_bits - MAX(exponent, 1);
    if (!significand)
        return (size_t)(stpcpy(text, negative ? "-0.0 " : "0") - text);
    double value = ldexp(significand, -shift);
    if (value >= 0.001 && value < 1e9) {
        *text = '-';
        return negative + moderate_to_text(significand, shift, text + negative);
    }
    locale_t previous = enter_c_locale();
    int length = snprintf(text, MAX_FLOAT_TEXT, value >= 1e9 ? "%.20e" : "%.20g", negative ? -value : value);
    leave_c_locale(previous);
    return (size_t)length;
}

static bool magnitude_from_text(OperandKind kind, const char *text, uint32_t *bits) {
    Format format = format_of(kind);
    uint32_t infinity = (uint32_t)low_mask(format.exponent_bits) << format.fraction_bits;
    if (!strcmp(text, "INF") || !strcmp(text, "QNAN") || !strcmp(text, "SNAN")) {
        *bits = infinity | (*text == 'I' ? 0 : 1U << (format.fraction_bits - (*text == 'Q' ? 1 : 2)));
        return true;
    }
    if (*text < '0' || *text > '9')
        return false;
    char *end;
    locale_t previous = enter_c_locale();
    double value = kind == OPERAND_F32 ? strtof(text, &end) : strtod(text, &end);
    leave_c_locale(previous);
    if (*end || !isfinite(value))
        return false;
    int exponent = value == 0 ? 1 : MAX(ilogb(value) + bias_of(format), 1);
    double significand = ldexp(value, bias_of(format) + format.fraction_bits - exponent);
    if (significand != floor(significand) || exponent >= (int)low_mask(format.exponent_bits))
        return false;
    *bits = ((uint32_t)(exponent - 1) << format.fraction_bits) + (uint32_t)significand;
    return true;
}

bool float_from_text(OperandKind kind, const char *text, uint32_t *bits) {
    Format format = format_of(kind);
    if (!magnitude_from_text(kind, text + (*text == '-' || *text == '+'), bits))
        return false;
    *bits |= (uint32_t)(*text == '-') << (format.exponent_bits + format.fraction_bits);
    return true;
}
