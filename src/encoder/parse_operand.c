#include "encoder/parse_operand.h"

#include <ctype.h>

#include "base/bytes.h"
#include "base/number.h"
#include "encoder/select.h"
#include "isa/float_text.h"

typedef struct {
    const char *at;
    char suffixes[MAX_OPERAND_TEXT];
    bool reuse;
} Scanner;

static bool skip(Scanner *scanner, const char *literal) {
    size_t length = strlen(literal);
    bool found = !strncmp(scanner->at, literal, length);
    scanner->at += found ? length : 0;
    return found;
}

static bool scan_number(Scanner *scanner, uint32_t *value) {
    bool is_negative = *scanner->at == '-';
    const char *digits = scanner->at + is_negative;
    uint64_t magnitude;
    if (!scan_unsigned(&digits, is_negative ? 1U << 31 : UINT32_MAX, &magnitude))
        return false;
    *value = (uint32_t)(is_negative ? -magnitude : magnitude);
    scanner->at = digits;
    return true;
}

// One half of a 64-bit number.
static bool scan_half(Scanner *scanner, bool is_upper, uint32_t *value) {
    bool is_negative = skip(scanner, "-");
    uint64_t magnitude;
    bool is_valid = scan_unsigned(&scanner->at, UINT64_MAX, &magnitude);
    *value = (uint32_t)((is_negative ? -magnitude : magnitude) >> 32 * is_upper);
    return is_valid;
}

static bool scan_decimal(Scanner *scanner, uint32_t *value) {
    return isdigit((unsigned char)scanner->at[0]) && scanner->at[1] != 'x' && scan_number(scanner, value);
}

// `constant` is the number that is written as `symbol`. The scanner does not move on failure.
static bool scan_register(Scanner *scanner, const char *file, unsigned constant, const char *symbol,
                          uint8_t *reg) {
    const char *start = scanner->at;
    uint32_t number = constant;
    if (skip(scanner, file) &&
        (skip(scanner, symbol) || (scan_decimal(scanner, &number) && number < constant))) {
        *reg = (uint8_t)number;
        return true;
    }
    scanner->at = start;
    return false;
}

static void scan_suffixes(Scanner *scanner) {
    while (*scanner->at == '.') {
        size_t length = 1 + strcspn(scanner->at + 1, ".|+-]");
        if (skip(scanner, ".reuse")) {
            scanner->reuse = true;
            continue;
        }
        strncat(scanner->suffixes, scanner->at, length);
        scanner->at += length;
    }
}

static bool scan_address(Scanner *scanner, const OperandForm *form, Operand *operand) {
    bool is_constant = form->kind == OPERAND_CONSTANT;
    bool has_descriptor = form->descriptor && !(form->style & STYLE_HIDE_DESCRIPTOR && *scanner->at == '[');
    uint32_t bank = 0;
    if (!skip(scanner, form->prefix     ? form->prefix
                       : is_constant    ? "c"
                       : has_descriptor ? descriptor_prefix(form)
                                        : ""))
        return false;
    if ((has_descriptor || is_constant) &&
        !(skip(scanner, "[") &&
          (has_descriptor ? scan_register(scanner, "UR", URZ, "Z", &operand->descriptor)
                          : scan_number(scanner, &bank)) &&
          skip(scanner, "]") && bank <= UINT8_MAX))
        return false;
    operand->bank = (uint8_t)bank;
    operand->reg = RZ;
    if (!skip(scanner, "["))
        return false;
    bool has_base = scan_register(scanner, "R", RZ, "Z", &operand->reg);
    scan_suffixes(scanner);
    skip(scanner, "+");
    bool has_uniform = scan_register(scanner, "UR", URZ, "Z", &operand->ureg);
    skip(scanner, "+");
    if ((has_uniform && !form->uniform_base) || (!has_uniform && form->style & STYLE_SHOW_UNIFORM) ||
        (*scanner->at != ']' && !scan_number(scanner, &operand->value)))
        return false;
    unsigned bits = form->main.field.length + form->shift;
    if (!has_base && !has_uniform && !is_constant && number_is_signed(form) &&
        operand->value <= low_mask(bits))
        operand->value = (uint32_t)sign_extend(operand->value, bits);
    return skip(scanner, "]");
}

static bool scan_name(Scanner *scanner, const OperandForm *form, Operand *operand) {
    size_t longest = 0;
    for (unsigned i = 0; i < form->main.count; i++) {
        unsigned name = form->main.entries[i] & ~(unsigned)CHOICE_SILENT;
        size_t length = name == CHOICE_INVALID ? 0 : strlen(modifier_name(name));
        if (length > longest && !strncmp(scanner->at, modifier_name(name), length)) {
            longest = length;
            operand->value = name;
        }
    }
    scanner->at += longest;
    return longest;
}

static bool scan_set(Scanner *scanner, Operand *operand) {
    if (!skip(scanner, "{"))
        return false;
    for (uint32_t member; scan_number(scanner, &member) && member < 32; skip(scanner, ","))
        operand->value |= 1U << member;
    return skip(scanner, "}");
}

// Hexadecimal gives the bits themselves.
static bool scan_float(Scanner *scanner, Operand *operand) {
    if (!strncmp(scanner->at, "0x", 2))
        return scan_number(scanner, &operand->value);
    char number[MAX_OPERAND_TEXT];
    size_t length = 0;
    for (const char *at = scanner->at; *at && *at != '|' && (*at != '.' || isdigit((unsigned char)at[1]));
         at++)
        number[length++] = *at;
    number[length] = '\0';
    scanner->at += length;
    return float_from_text(operand->kind, number, &operand->value);
}

static bool scan_value(Scanner *scanner, const OperandForm *form, Operand *operand) {
    switch (form->kind) {
    case OPERAND_REGISTER:
        return scan_register(scanner, "R", RZ, "Z", &operand->reg);
    case OPERAND_UNIFORM:
        return scan_register(scanner, "UR", URZ, "Z", &operand->reg);
    case OPERAND_PREDICATE:
        return scan_register(scanner, "P", PT, "T", &operand->reg);
    case OPERAND_UNIFORM_PREDICATE:
        return scan_register(scanner, "UP", PT, "T", &operand->reg);
    case OPERAND_BARRIER:
        return scan_register(scanner, "B", UINT8_MAX, "?", &operand->reg);
    case OPERAND_INTEGER:
    case OPERAND_TARGET:
        return form->style & (STYLE_UPPER | STYLE_LOWER)
                   ? scan_half(scanner, form->style & STYLE_UPPER, &operand->value)
                   : scan_number(scanner, &operand->value);
    case OPERAND_CONSTANT:
    case OPERAND_MEMORY:
        return scan_address(scanner, form, operand);
    case OPERAND_NAME:
        return scan_name(scanner, form, operand);
    case OPERAND_SET:
        return scan_set(scanner, operand);
    case OPERAND_PREDICATES:
        return skip(scanner, "PR");
    case OPERAND_UNIFORM_PREDICATES:
        return skip(scanner, "UPR");
    default:
        return scan_float(scanner, operand);
    }
}

bool parse_operand(const OperandForm *form, const char *text, uint32_t next_offset, Operand *operand,
                   bool *reuse) {
    Scanner scanner = {.at = text};
    *operand = (Operand){.kind = form->kind, .flags = form->access, .ureg = URZ, .descriptor = URZ};
    bool is_number =
        form->kind == OPERAND_INTEGER || form->kind == OPERAND_TARGET || float_value_bits(form->kind);
    bool is_wrapped = form->prefix && form->kind != OPERAND_CONSTANT && form->kind != OPERAND_MEMORY;
    if ((!is_number || form->style & STYLE_MINUS) && skip(&scanner, "-"))
        operand->flags |= OPERAND_NEGATED;
    if (skip(&scanner, "!") || skip(&scanner, "~"))
        operand->flags |= OPERAND_INVERTED;
    if (skip(&scanner, "|"))
        operand->flags |= OPERAND_ABSOLUTE;
    if ((is_wrapped && !(skip(&scanner, form->prefix) && skip(&scanner, "["))) ||
        !scan_value(&scanner, form, operand) || (is_wrapped && !skip(&scanner, "]")))
        return false;
    bool in_bars = operand->flags & OPERAND_ABSOLUTE;
    operand->flags |= is_number && skip(&scanner, ".NEG") ? OPERAND_NEGATED : 0;
    operand->flags |= is_number && skip(&scanner, ".ABS") ? OPERAND_ABSOLUTE : 0;
    operand->flags |= is_number && skip(&scanner, ".INV") ? OPERAND_INVERTED : 0;
    scan_suffixes(&scanner);
    if (in_bars && !skip(&scanner, "|"))
        return false;
    scan_suffixes(&scanner);
    if (form->number_style == NUMBER_EXTENDED && operand->value <= low_mask(form->main.field.length))
        operand->value = (uint32_t)sign_extend(operand->value, form->main.field.length);
    if (form->style & STYLE_RELATIVE)
        operand->value += next_offset;
    *reuse = scanner.reuse;
    return !*scanner.at && (!scanner.reuse || form->reuse) &&
           match_choices(form->suffixes, MAX_SUFFIXES, scanner.suffixes, operand->suffixes);
}
