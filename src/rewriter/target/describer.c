#include "rewriter/target/describer.h"

void allow_only(Describer *describer, const Modifier *allowed) {
    for (unsigned i = 0; i < describer->instruction->modifier_count; i++) {
        Modifier modifier = describer->instruction->modifiers[i];
        const Modifier *match = allowed;
        while (*match != modifier && *match != MOD_NONE)
            match++;
        describer->understood &= *match == modifier || modifier == MOD_S;
    }
}

// The place among the instruction's reads, counted from 1. 0 for RZ.
static unsigned read_number(const Describer *describer, unsigned operand, unsigned part) {
    const Memo *memo = describer->memo;
    for (unsigned i = 0; i < memo->read_count; i++)
        if (memo->accesses[i].operand == operand && memo->accesses[i].part == part)
            return i + 1;
    return 0;
}

static Known known_of_read(Describer *describer, unsigned number) {
    describer->uses_constants |= number;
    return number && describer->known ? describer->known[describer->reads[number - 1].value] : (Known){0};
}

static void read_bank_word(Describer *describer, const Operand *operand, unsigned part, Input *input) {
    const Kernel *kernel = describer->kernel;
    uint32_t offset = operand->value + 4 * part;
    if (operand->reg != RZ) {
        Known base = known_of_read(describer, read_number(describer, input->operand, 0));
        describer->understood &= known_mask(base) == UINT32_MAX;
        offset += base.ones;
    }
    describer->understood &= operand->ureg == URZ && operand->descriptor == URZ && offset % 4 == 0 &&
                             offset < 4 * BANK_WORDS && operand->bank < CONSTANT_BANKS;
    input->value = bank_word(operand->bank, offset);
    Bytes literals = kernel->function->constant_banks[COMPILER_BANK];
    if (operand->bank == COMPILER_BANK && !kernel->jump_tables.count && bytes_hold(literals, offset, 4)) {
        input->is_constant = true;
        input->constant = (uint32_t)load_bytes(literals.data + offset, 4);
    }
}

Input source_part(Describer *describer, unsigned number, unsigned part, unsigned flags) {
    Input input = {.operand = IMPLICIT_OPERAND, .width = 32, .is_constant = true};
    if (number >= describer->source_count) {
        describer->understood = false;
        return input;
    }
    input.operand = describer->sources[number];
    const Operand *operand = &describer->instruction->operands[input.operand];
    describer->understood &= !(operand->flags & ~(flags | OPERAND_READ));
    input.negated = operand->flags & OPERAND_NEGATED;
    if (operand->kind == OPERAND_CONSTANT) {
        input.is_constant = false;
        read_bank_word(describer, operand, part, &input);
    } else if (operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_UNIFORM) {
        input.value = read_number(describer, input.operand, part);
        Known known = input.value ? known_of_read(describer, input.value) : (Known){UINT32_MAX, 0};
        input.is_constant = known_mask(known) == UINT32_MAX;
        input.constant = input.is_constant ? known.ones : 0;
    } else {
        input.constant = operand->value;
    }
    return input;
}

const Operand *operand_of(const Describer *describer, const Input *input) {
    return &describer->instruction->operands[input->operand < MAX_OPERANDS ? input->operand : 0];
}

Input source_with(Describer *describer, unsigned number, unsigned flags) {
    Input input = source_part(describer, number, 0, flags);
    describer->understood &=
        !operand_of(describer, &input)->suffixes[0] && !operand_of(describer, &input)->suffixes[1];
    return input;
}

Input plain_source(Describer *describer, unsigned number) {
    return source_with(describer, number, 0);
}

uint32_t constant_source(Describer *describer, unsigned number, uint32_t limit) {
    Input input = plain_source(describer, number);
    describer->understood &= input.is_constant && input.constant <= limit;
    return MIN(input.constant, limit);
}

Input field_of(Input input, unsigned from, unsigned width, bool is_signed) {
    input.from = (uint8_t)from;
    input.width = (uint8_t)width;
    input.is_signed = is_signed && width < 32;
    return input;
}

Input shifted(Input input, unsigned count) {
    input.shift = (uint8_t)count;
    return input;
}

Input selected_source(Describer *describer, unsigned number, unsigned width, bool is_signed, unsigned flags) {
    Input input = source_part(describer, number, 0, flags);
    Modifier suffix = operand_of(describer, &input)->suffixes[0];
    unsigned from = suffix == MOD_B1                       ? 8
                    : suffix == MOD_B2 || suffix == MOD_H1 ? 16
                    : suffix == MOD_B3                     ? 24
                                                           : 0;
    describer->understood &= (from || suffix == MOD_NONE || suffix == MOD_B0 || suffix == MOD_H0) &&
                             from % width == 0 && !operand_of(describer, &input)->suffixes[1];
    return field_of(input, from, width, is_signed);
}

void add_input(Describer *describer, Input input) {
    if (input.is_constant && describer->understood)
        input.constant =
            input.negated ? -apply_view(&input, input.constant) : apply_view(&input, input.constant);
    // RZ and immediate zeros add nothing to a sum.
    bool is_term =
        describer->operation->kind == OPERATION_SUM ||
        (describer->operation->kind == OPERATION_PRODUCT && describer->operation->input_count >= 2);
    if (!is_term || input.value || input.constant)
        describer->operation->inputs[describer->operation->input_count++] = input;
}

void begin_operation(Describer *describer, OperationKind kind, uint32_t control) {
    describer->operation->kind = kind;
    describer->operation->control = control;
}
