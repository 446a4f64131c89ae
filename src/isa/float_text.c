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

size_t float_to_text(OperandKind kind, uint32_t bits, char text[static MAX_FLOAT_TEXT]) {
    Format format = format_of(kind);
    uint32_t fraction = bits & low_mask(format.fraction_bits);
    int exponent = (int)(bits >> format.fraction_bits & low_mask(format.exponent_bits));
    bool negative = bits >> (format.exponent_bits + format.fraction_bits) & 1;
    if (exponent == (int)low_mask(format.exponent_bits)) {
        const char *name = !fraction ? "INF" : fraction >> (format.fraction_bits - 1) ? "QNAN" : "SNAN";
        return (size_t)snprintf(text, MAX_FLOAT_TEXT, "%c%s ", negative ? '-' : '+', name);
    }
    double value = ldexp(fraction | (exponent ? 1U << format.fraction_bits : 0),
                         MAX(exponent, 1) - bias_of(format) - format.fraction_bits);
    if (value == 0)
        return (size_t)snprintf(text, MAX_FLOAT_TEXT, "%s", negative ? "-0.0 " : "0");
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
