#include "decoder/print.h"

#include "base/bytes.h"
#include "isa/default_operand.h"
#include "isa/float_text.h"

enum { MAX_LABEL = 64 };

typedef struct {
    char *at;
    int sm;
    const Instruction *instruction;
    PrintOptions options;
} Printer;

static void put_char(Printer *printer, char character) {
    *printer->at++ = character;
}

static void put(Printer *printer, const char *string) {
    char *at = printer->at;
    while (*string)
        *at++ = *string++;
    printer->at = at;
}

static void put_decimal(Printer *printer, uint32_t number) {
    if (number >= 10)
        put_decimal(printer, number / 10);
    put_char(printer, (char)('0' + number % 10));
}

static void put_hex(Printer *printer, uint32_t number) {
    put(printer, "0x");
    for (int shift = (31 - __builtin_clz(number | 1)) & ~3; shift >= 0; shift -= 4)
        put_char(printer, "0123456789abcdef"[number >> shift & 15]);
}

static void put_signed_hex(Printer *printer, uint32_t number) {
    if (number >> 31)
        put_char(printer, '-');
    put_hex(printer, number >> 31 ? -number : number);
}

// `constant` is the number that is written as the letter `symbol`: RZ, PT.
static void put_register(Printer *printer, const char *file, unsigned number, unsigned constant,
                         char symbol) {
    put(printer, file);
    if (number == constant)
        put_char(printer, symbol);
    else
        put_decimal(printer, number);
}

// Text without a name is read back as the first silent entry.
static bool is_implied(const Choice *choice, unsigned entry) {
    const uint16_t *first = choice->entries;
    while (!(*first & CHOICE_SILENT))
        first++;
    return *first == entry || entry == (CHOICE_SILENT | MOD_NONE) || choice->field.compute;
}

static void put_choice(Printer *printer, const Choice *choice) {
    unsigned entry = choice_read(choice, printer->instruction->word, printer->sm);
    if (printer->options.show_hidden && entry & CHOICE_SILENT && !is_implied(choice, entry))
        entry &= ~(unsigned)CHOICE_SILENT;
    if (entry < CHOICE_INVALID) {
        put_char(printer, '.');
        put(printer, modifier_name(entry));
    }
}

static void put_suffixes(Printer *printer, const OperandForm *form) {
    for (unsigned i = 0; i < MAX_SUFFIXES && form->suffixes[i]; i++)
        put_choice(printer, form->suffixes[i]);
}

static void put_address_sum(Printer *printer, const OperandForm *form, const Operand *operand) {
    const char *start = printer->at;
    bool has_uniform = form->uniform_base && (operand->ureg != URZ || form->style & STYLE_SHOW_UNIFORM);
    bool would_be_empty = !operand->value && !has_uniform && !(form->style & STYLE_ZERO_AS_NUMBER);
    if (form->base && (operand->reg != RZ || form->style & STYLE_SHOW_BASE || would_be_empty)) {
        put_register(printer, "R", operand->reg, RZ, 'Z');
        if (operand->kind == OPERAND_MEMORY)
            put_suffixes(printer, form);
    }
    if (has_uniform || (form->uniform_base && !form->base && would_be_empty))
        put_register(printer, printer->at == start ? "UR" : "+UR", operand->ureg, URZ, 'Z');
    if (printer->at != start) {
        if (operand->value) {
            put_char(printer, '+');
            put_signed_hex(printer, operand->value);
        }
    } else if (operand->kind == OPERAND_CONSTANT || form->style & STYLE_SIGNED_ALONE) {
        put_signed_hex(printer, operand->value);
    } else {
        put_hex(printer, operand->value & low_mask(form->main.field.length + form->shift));
    }
}

static void put_address(Printer *printer, const OperandForm *form, const Operand *operand) {
    bool is_constant = operand->kind == OPERAND_CONSTANT;
    bool has_descriptor =
        form->descriptor && (!(form->style & STYLE_HIDE_DESCRIPTOR) || printer->options.show_hidden);
    put(printer, form->prefix     ? form->prefix
                 : is_constant    ? "c"
                 : has_descriptor ? descriptor_prefix(form)
                                  : "");
    if (has_descriptor || is_constant) {
        put_char(printer, '[');
        if (has_descriptor)
            put_register(printer, "UR", operand->descriptor, URZ, 'Z');
        else
            put_hex(printer, operand->bank);
        put_char(printer, ']');
    }
    put_char(printer, '[');
    put_address_sum(printer, form, operand);
    put_char(printer, ']');
}

static void put_set(Printer *printer, const OperandForm *form, uint32_t members) {
    put_char(printer, '{');
    while (members) {
        int member = form->style & STYLE_ASCENDING ? __builtin_ctz(members) : 31 - __builtin_clz(members);
        members &= ~(1U << member);
        put_decimal(printer, (uint32_t)member);
        put(printer, members ? "," : "");
    }
    put_char(printer, '}');
}

static void put_float(Printer *printer, const Operand *operand) {
    size_t length = float_to_text(operand->kind, operand->value, printer->at);
    // Before CUDA 13, which reads sm_75 and later, NVIDIA's tools call every short NaN quiet.
    if (printer->sm < 75 && operand->kind != OPERAND_F64 && printer->at[1] == 'S')
        printer->at[1] = 'Q';
    if (printer->options.show_hidden && strstr(printer->at, "NAN")) // the name would lose its payload
        put_hex(printer, operand->value);
    else
        printer->at += length;
}

static void put_number(Printer *printer, const OperandForm *form, const Operand *operand) {
    bool is_target = operand->kind == OPERAND_TARGET;
    if (printer->options.label && (is_target || form->main.field.length == 32))
        printer->at =
            stpncpy(printer->at, printer->options.label, strnlen(printer->options.label, MAX_LABEL));
    else if (form->style & STYLE_RELATIVE)
        put_signed_hex(printer, operand->value - printer->options.next_offset);
    else if (form->number_style == NUMBER_SIGNED)
        put_signed_hex(printer, operand->value);
    else if (form->number_style == NUMBER_EXTENDED)
        put_hex(printer, operand->value & low_mask(form->main.field.length));
    else if (form->number_style == NUMBER_DECIMAL)
        put_decimal(printer, operand->value);
    else
        put_hex(printer, operand->value);
}

static void put_value(Printer *printer, const OperandForm *form, const Operand *operand) {
    switch (operand->kind) {
    case OPERAND_REGISTER:
        put_register(printer, "R", operand->reg, RZ, 'Z');
        break;
    case OPERAND_UNIFORM:
        put_register(printer, "UR", operand->reg, URZ, 'Z');
        break;
    case OPERAND_PREDICATE:
        put_register(printer, "P", operand->reg, PT, 'T');
        break;
    case OPERAND_UNIFORM_PREDICATE:
        put_register(printer, "UP", operand->reg, PT, 'T');
        break;
    case OPERAND_BARRIER:
        put_char(printer, 'B');
        put_decimal(printer, operand->reg);
        break;
    case OPERAND_INTEGER:
    case OPERAND_TARGET:
        put_number(printer, form, operand);
        break;
    case OPERAND_CONSTANT:
    case OPERAND_MEMORY:
        put_address(printer, form, operand);
        break;
    case OPERAND_NAME:
        put(printer, modifier_name(operand->value));
        break;
    case OPERAND_SET:
        put_set(printer, form, operand->value);
        break;
    case OPERAND_PREDICATES:
    case OPERAND_UNIFORM_PREDICATES:
        put(printer, operand->kind == OPERAND_PREDICATES ? "PR" : "UPR");
        break;
    default:
        put_float(printer, operand);
    }
}

// A sign would read as part of the number, so an immediate has these as suffixes.
static void put_immediate(Printer *printer, const OperandForm *form, const Operand *operand) {
    put_value(printer, form, operand);
    put(printer, operand->flags & OPERAND_NEGATED ? ".NEG" : "");
    put(printer, operand->flags & OPERAND_ABSOLUTE ? ".ABS" : "");
    put(printer, operand->flags & OPERAND_INVERTED ? ".INV" : "");
    put_suffixes(printer, form);
}

static void put_operand(Printer *printer, const OperandForm *form, const Operand *operand) {
    if (operand->kind >= OPERAND_INTEGER && operand->kind <= OPERAND_F64 && !form->prefix) {
        put_immediate(printer, form, operand);
        return;
    }
    bool is_predicate = operand->kind == OPERAND_PREDICATE || operand->kind == OPERAND_UNIFORM_PREDICATE;
    bool is_address = operand->kind == OPERAND_CONSTANT || operand->kind == OPERAND_MEMORY;
    bool is_wrapped = form->prefix && !is_address; // gdesc[UR4]
    if (operand->flags & OPERAND_NEGATED)
        put_char(printer, '-');
    if (operand->flags & OPERAND_INVERTED)
        put_char(printer, is_predicate ? '!' : '~');
    if (operand->flags & OPERAND_ABSOLUTE)
        put_char(printer, '|');
    if (is_wrapped) {
        put(printer, form->prefix);
        put_char(printer, '[');
    }
    put_value(printer, form, operand);
    if (is_wrapped)
        put_char(printer, ']');
    if (form->style & STYLE_INSIDE)
        put_suffixes(printer, form);
    if (operand->flags & OPERAND_ABSOLUTE)
        put_char(printer, '|');
    if (printer->instruction->control.reuse & form->reuse)
        put(printer, ".reuse");
    if (!(form->style & STYLE_INSIDE) && operand->kind != OPERAND_MEMORY)
        put_suffixes(printer, form);
}

static bool is_printed(const Printer *printer, unsigned index) {
    const Form *row = printer->instruction->form;
    const OperandForm *form = row->operands[index];
    const Operand *operand = &printer->instruction->operands[index];
    if (!(form->style & (STYLE_OPTIONAL | STYLE_HIDDEN)) && !form->shown)
        return true;
    if (form->shown && field_read(form->shown, printer->instruction->word, printer->sm))
        return true;
    bool is_hidden = form->style & STYLE_HIDDEN || form->shown;
    if (form->kind >= OPERAND_CONDITION_CODE || (is_hidden && !printer->options.show_hidden))
        return false;
    Operand standard = default_operand(form);
    if (operand->reg != standard.reg || operand->value != standard.value || operand->flags != standard.flags)
        return true;
    // Of two optional operands of one kind, the second alone would be read back as the first.
    const OperandForm *next = index + 1 < row->operand_count ? row->operands[index + 1] : NULL;
    return printer->options.show_hidden && next && next->kind == form->kind && next->style & STYLE_OPTIONAL &&
           is_printed(printer, index + 1);
}

size_t print_instruction(const Arch *arch, const Instruction *instruction, const PrintOptions *options,
                         char text[static MAX_INSTRUCTION_TEXT]) {
    Printer printer = {text, arch->sm, instruction, options ? *options : (PrintOptions){0}};
    const Form *form = instruction->form;
    if (form && is_guarded(instruction)) {
        put(&printer, instruction->guard_negated ? "@!" : "@");
        put_register(&printer, form->uniform_guard ? "UP" : "P", instruction->guard, PT, 'T');
        put_char(&printer, ' ');
    }
    put(&printer, opcode_name(instruction->opcode));
    for (unsigned i = 0; form && i < form->modifier_count; i++)
        put_choice(&printer, form->modifiers[i]);
    if (form && form->phased)
        put(&printer, phase_text(instruction->control.reuse));
    bool first = true;
    for (unsigned i = 0; form && i < form->operand_count; i++) {
        if (!is_printed(&printer, i))
            continue;
        put(&printer, first || form->operands[i]->style & STYLE_GLUED ? " " : ", ");
        put_operand(&printer, form->operands[i], &instruction->operands[i]);
        first = false;
    }
    *printer.at = '\0';
    return (size_t)(printer.at - text);
}
