#include "rewriter/target/operation.h"

#include "rewriter/target/describer.h"
#include "rewriter/target/memory.h"

enum { TABLE_A = 0xf0, TABLE_B = 0xcc, TABLE_C = 0xaa };

static bool is_zero_register(const Operand *operand) {
    return operand->kind == OPERAND_REGISTER && operand->reg == RZ && operand->flags == OPERAND_READ;
}

bool gives_upper_product(const Instruction *instruction, const Operation *operation) {
    return operation->kind == OPERATION_PRODUCT && has_modifier(instruction, MOD_WIDE) &&
           has_modifier(instruction, MOD_U32) && !operation->inputs[0].negated &&
           !operation->inputs[1].negated &&
           is_zero_register(&instruction->operands[instruction->operand_count - 1]);
}

static bool reads_zero_register(const Instruction *instruction) {
    return instruction->opcode == OP_CS2R && instruction->operands[1].value == MOD_SRZ;
}

bool has_no_effect(const Instruction *instruction) {
    MemoryAccess access;
    if (is_pure(instruction) || reads_zero_register(instruction))
        return true;
    return instruction->opcode == OP_LDL && describe_access(instruction, &access) && access.is_weak;
}

// A factor that is zero or a power of two makes the product a plain term.
static void begin_product(Describer *describer, Input a, Input b) {
    if (a.is_constant && !b.is_constant) {
        begin_product(describer, b, a);
        return;
    }
    uint32_t factor = b.negated ? -apply_view(&b, b.constant) : apply_view(&b, b.constant);
    unsigned shift = factor ? a.shift + (unsigned)__builtin_ctz(factor) : 0;
    bool is_term = b.is_constant && !(factor & (factor - 1)) && shift < 32;
    begin_operation(describer, is_term ? OPERATION_SUM : OPERATION_PRODUCT, 0);
    if (!is_term) {
        add_input(describer, a);
        add_input(describer, b);
    } else if (factor) {
        add_input(describer, shifted(a, shift));
    }
}

static unsigned integer_width(Modifier type) {
    switch (type) {
    case MOD_U8:
    case MOD_S8:
        return 8;
    case MOD_U16:
    case MOD_S16:
        return 16;
    case MOD_U32:
    case MOD_S32:
        return 32;
    default:
        return 0;
    }
}

static bool is_signed_type(Modifier type) {
    return type == MOD_S8 || type == MOD_S16 || type == MOD_S32;
}

// The instruction's integer types in printed order.
static Modifier integer_type(const Instruction *instruction, unsigned number) {
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        if (integer_width(instruction->modifiers[i]) && !number--)
            return instruction->modifiers[i];
    return MOD_NONE;
}

static void describe_move(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    ALLOW(describer, MOD_32, MOD_64, MOD_IA);
    bool is_pair = instruction->operands[0].width == 2;
    begin_operation(describer, is_pair ? OPERATION_PAIR : OPERATION_SUM, 0);
    if (describer->source_count > 1) // a mask of the lanes of a quad
        describer->understood &= constant_source(describer, 1, 15) == 15;
    Input zero = {.operand = IMPLICIT_OPERAND, .width = 32, .is_constant = true};
    for (unsigned part = 0; part <= is_pair; part++)
        add_input(describer, reads_zero_register(instruction) ? zero : source_part(describer, 0, part, 0));
}

static void describe_addition(Describer *describer) {
    ALLOW(describer, MOD_32, MOD_RS);
    bool is_high = has_modifier(describer->instruction, MOD_RS);
    begin_operation(describer, is_high ? OPERATION_HIGH_SUM : OPERATION_SUM, 0);
    for (unsigned number = 0; number < describer->source_count && number < 3; number++) {
        const Operand *operand = &describer->instruction->operands[describer->sources[number]];
        Input input =
            selected_source(describer, number, operand->suffixes[0] ? 16 : 32, false, OPERAND_NEGATED);
        input.negated ^= describer->instruction->opcode == OP_ISUB && number == 1;
        describer->understood &= !(is_high && input.negated);
        add_input(describer, input);
    }
}

// ISCADD a, b, n and LEA a, b, c, n, whose .HI shifts the pair c:a and keeps the upper word.
static void describe_scaled_addition(Describer *describer) {
    ALLOW(describer, MOD_HI, MOD_SX32);
    begin_operation(describer, OPERATION_SUM, 0);
    unsigned count = constant_source(describer, describer->source_count - 1, 31);
    bool extends = has_modifier(describer->instruction, MOD_SX32);
    if (!has_modifier(describer->instruction, MOD_HI)) {
        add_input(describer, shifted(source_with(describer, 0, OPERAND_NEGATED), count));
    } else {
        describer->understood &= count > 0;
        add_input(describer, field_of(plain_source(describer, 0), 32 - count, count, extends));
        if (!extends)
            add_input(describer, shifted(plain_source(describer, 2), count));
    }
    add_input(describer, source_with(describer, 1, OPERAND_NEGATED));
}

static void describe_high_product(Describer *describer) {
    ALLOW(describer, MOD_U32, MOD_HI);
    describer->understood &= has_modifier(describer->instruction, MOD_U32) &&
                             !has_modifier(describer->instruction, MOD_S32) &&
                             (describer->source_count == 2 ||
                              is_zero_register(&describer->instruction->operands[describer->sources[2]]));
    begin_operation(describer, OPERATION_HIGH_PRODUCT, 0);
    add_input(describer, plain_source(describer, 0));
    add_input(describer, plain_source(describer, 1));
}

static void describe_multiplication(Describer *describer) {
    ALLOW(describer, MOD_U32, MOD_S32, MOD_WIDE, MOD_MOV, MOD_SHL, MOD_IADD);
    begin_product(describer, source_with(describer, 0, OPERAND_NEGATED),
                  source_with(describer, 1, OPERAND_NEGATED));
    if (describer->source_count > 2)
        add_input(describer, source_with(describer, 2, OPERAND_NEGATED));
}

// The middle step of Maxwell's 32-bit multiplication.
static void describe_merging_xmad(Describer *describer) {
    ALLOW(describer, MOD_U16, MOD_MRG);
    Input b = selected_source(describer, 1, 16, false, 0);
    begin_operation(describer, OPERATION_MERGED_PRODUCT, 0);
    add_input(describer, selected_source(describer, 0, 16, false, 0));
    add_input(describer, b);
    add_input(describer, plain_source(describer, 2));
    add_input(describer, shifted(field_of(b, 0, 16, false), 16));
}

static void describe_xmad(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    ALLOW(describer, MOD_U16, MOD_S16, MOD_PSL, MOD_CLO, MOD_CHI, MOD_CBCC);
    Input a = selected_source(describer, 0, 16, is_signed_type(integer_type(instruction, 0)), 0);
    Input b = selected_source(describer, 1, 16, is_signed_type(integer_type(instruction, 1)), 0);
    Input c = plain_source(describer, 2);
    begin_product(describer, shifted(a, has_modifier(instruction, MOD_PSL) ? 16 : 0), b);
    bool is_high = has_modifier(instruction, MOD_CHI);
    add_input(describer,
              is_high || has_modifier(instruction, MOD_CLO) ? field_of(c, is_high ? 16 : 0, 16, false) : c);
    if (has_modifier(instruction, MOD_CBCC))
        add_input(describer, shifted(field_of(b, 0, 16, false), 16));
}

static void describe_shift(Describer *describer) {
    ALLOW(describer, MOD_U32, MOD_S32, MOD_W);
    begin_operation(describer, OPERATION_SUM, 0);
    unsigned count = constant_source(describer, 1, 31);
    Input input = plain_source(describer, 0);
    add_input(describer,
              describer->instruction->opcode == OP_SHL
                  ? shifted(input, count)
                  : field_of(input, count, 32 - count, !has_modifier(describer->instruction, MOD_U32)));
}

// SHF low, n, high. From sm_70 .HI picks the upper word; before, a left shift always gives it.
static void describe_funnel_shift(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    bool is_left = has_modifier(instruction, MOD_L), is_upper = has_modifier(instruction, MOD_HI);
    ALLOW(describer, MOD_L, MOD_R, MOD_W, MOD_32, MOD_U32, MOD_S32, MOD_U64, MOD_S64, MOD_HI);
    if (describer->kernel->arch->family != FAMILY_VOLTA) {
        describer->understood &= !is_upper;
        is_upper = is_left;
    }
    begin_operation(describer, OPERATION_SUM, 0);
    unsigned count = constant_source(describer, 1, 31);
    Input low = plain_source(describer, 0), high = plain_source(describer, 2);
    if (is_left != is_upper || !count) {
        bool is_signed = has_modifier(instruction, MOD_S32) || has_modifier(instruction, MOD_S64);
        add_input(describer, is_upper ? field_of(high, count, 32 - count, is_signed) : shifted(low, count));
        return;
    }
    unsigned from = is_left ? 32 - count : count;
    add_input(describer, field_of(low, from, 32 - from, false));
    add_input(describer, shifted(high, 32 - from));
}

static void describe_bit_field(Describer *describer) {
    Opcode opcode = describer->instruction->opcode;
    ALLOW(describer, MOD_U32, MOD_S32, MOD_W);
    bool is_extension = opcode == OP_SGXT || opcode == OP_USGXT;
    uint32_t control = constant_source(describer, 1, is_extension ? 31 : 0xffff);
    unsigned from = is_extension ? 0 : control & 0xff, width = is_extension ? control : control >> 8;
    describer->understood &= width && from + width <= 32;
    if (!describer->understood)
        return;
    if (opcode != OP_BFI) {
        begin_operation(describer, OPERATION_SUM, 0);
        add_input(describer, field_of(plain_source(describer, 0), from, width,
                                      !has_modifier(describer->instruction, MOD_U32)));
        return;
    }
    begin_operation(describer, OPERATION_LOGIC, (TABLE_A & TABLE_B) | (TABLE_C & ~TABLE_B));
    add_input(describer, shifted(plain_source(describer, 0), from));
    add_input(describer, (Input){.constant = (uint32_t)low_mask(width) << from,
                                 .operand = IMPLICIT_OPERAND,
                                 .width = 32,
                                 .is_constant = true});
    add_input(describer, plain_source(describer, 2));
}

// Only conversions that cannot overflow: what the hardware does with the others, or puts above a narrow
// result, has not been observed.
static void describe_integer_conversion(Describer *describer) {
    Modifier to = integer_type(describer->instruction, 0), from = integer_type(describer->instruction, 1);
    ALLOW(describer, MOD_U8, MOD_S8, MOD_U16, MOD_S16, MOD_U32, MOD_S32);
    bool widens = integer_width(to) > integer_width(from) && (is_signed_type(to) || !is_signed_type(from));
    describer->understood &= from != MOD_NONE && (to == from || widens);
    if (!describer->understood)
        return;
    begin_operation(describer, OPERATION_SUM, 0);
    describer->operation->result_width = (uint8_t)integer_width(to);
    add_input(describer, selected_source(describer, 0, integer_width(from), is_signed_type(from), 0));
}

static void describe_logic(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    ALLOW(describer, MOD_LUT, MOD_AND, MOD_OR, MOD_XOR, MOD_PASS_B, MOD_F, MOD_T, MOD_Z, MOD_NZ);
    if (has_modifier(instruction, MOD_LUT)) {
        begin_operation(describer, OPERATION_LOGIC, constant_source(describer, 3, 0xff));
        for (unsigned number = 0; number < 3; number++)
            add_input(describer, plain_source(describer, number));
        return;
    }
    Input first = source_with(describer, 0, OPERAND_INVERTED),
          second = source_with(describer, 1, OPERAND_INVERTED);
    uint8_t a = operand_of(describer, &first)->flags & OPERAND_INVERTED ? 0xff ^ TABLE_A : TABLE_A;
    uint8_t b = operand_of(describer, &second)->flags & OPERAND_INVERTED ? 0xff ^ TABLE_B : TABLE_B;
    begin_operation(describer, OPERATION_LOGIC,
                    has_modifier(instruction, MOD_AND)   ? a & b
                    : has_modifier(instruction, MOD_OR)  ? a | b
                    : has_modifier(instruction, MOD_XOR) ? a ^ b
                                                         : b);
    add_input(describer, first);
    add_input(describer, second);
    add_input(describer, (Input){.operand = IMPLICIT_OPERAND, .width = 32, .is_constant = true});
}

static void describe_permutation(Describer *describer) {
    ALLOW(describer, MOD_IDX);
    begin_operation(describer, OPERATION_PERMUTE, constant_source(describer, 1, UINT32_MAX) & 0xffff);
    add_input(describer, plain_source(describer, 0));
    add_input(describer, plain_source(describer, 2));
}

static void describe_choice(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    ALLOW(describer, MOD_U32, MOD_S32);
    describer->understood &= describer->predicate >= 0;
    if (!describer->understood)
        return;
    const Operand *predicate = &instruction->operands[describer->predicate];
    if (instruction->opcode == OP_SEL || instruction->opcode == OP_USEL) {
        begin_operation(describer, OPERATION_SELECT, (uint32_t)describer->predicate);
    } else {
        describer->understood &= predicate->reg == PT;
        begin_operation(describer,
                        predicate->flags & OPERAND_INVERTED ? OPERATION_MAXIMUM : OPERATION_MINIMUM, 0);
        describer->operation->result_signed = !has_modifier(instruction, MOD_U32);
    }
    add_input(describer, plain_source(describer, 0));
    add_input(describer, plain_source(describer, 1));
}

// `HFMA2.MMA R0, -RZ, RZ, high, low` is the compiler's way to load a constant through an idle pipe.
static void describe_half_constant(Describer *describer) {
    const Operand *operands = describer->instruction->operands;
    ALLOW(describer, MOD_MMA);
    describer->understood &= describer->instruction->operand_count >= 5 && operands[1].reg == RZ &&
                             operands[2].reg == RZ && operands[1].flags == (OPERAND_READ | OPERAND_NEGATED) &&
                             operands[2].flags == OPERAND_READ && operands[2].kind == OPERAND_REGISTER;
    for (unsigned i = 3; i < 5; i++) // a NaN would lose its payload
        describer->understood &= operands[i].kind == OPERAND_F16 && (operands[i].value & 0x7fff) <= 0x7c00;
    begin_operation(describer, OPERATION_SUM, 0);
    add_input(describer, (Input){.constant = operands[3].value << 16 | operands[4].value,
                                 .operand = IMPLICIT_OPERAND,
                                 .width = 32,
                                 .is_constant = true});
}

static void describe_narrow_access(Describer *describer, const MemoryAccess *access) {
    if (access->bytes >= 4)
        return;
    if (access->is_store) {
        add_input(describer, field_of(plain_source(describer, 0), 0, 8 * access->bytes, false));
    } else {
        describer->operation->result_width = (uint8_t)(8 * access->bytes);
        describer->operation->result_signed = access->is_signed;
    }
}

static void describe_other(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    Modifier type = integer_type(instruction, 0), name = instruction->operands[1].value;
    MemoryAccess access;
    if (describe_access(instruction, &access))
        describe_narrow_access(describer, &access);
    else if (instruction->opcode == OP_I2F && integer_width(type))
        add_input(describer, selected_source(describer, 0, integer_width(type), is_signed_type(type), 0));
    else if (instruction->opcode == OP_S2R &&
             (name == MOD_SR_TID_X || name == MOD_SR_TID_Y || name == MOD_SR_TID_Z))
        describer->operation->result_width = 10;
    else if (instruction->opcode == OP_S2R && name == MOD_SR_LANEID)
        describer->operation->result_width = 5;
}

typedef void Describe(Describer *describer);

// NULL when nothing can be known.
static Describe *describer_of(const Instruction *instruction) {
    switch (instruction->opcode) {
    case OP_MOV:
    case OP_MOV32I:
    case OP_UMOV:
        return describe_move;
    case OP_LDC:
    case OP_ULDC:
        return has_modifier(instruction, MOD_32) || has_modifier(instruction, MOD_64) ? describe_move
                                                                                      : describe_other;
    case OP_CS2R:
        return reads_zero_register(instruction) ? describe_move : describe_other;
    case OP_IADD:
    case OP_ISUB:
    case OP_IADD32I:
    case OP_IADD3:
    case OP_UIADD3:
    case OP_VIADD:
        return describe_addition;
    case OP_ISCADD:
    case OP_ISCADD32I:
    case OP_LEA:
    case OP_ULEA:
        return describe_scaled_addition;
    case OP_IMAD:
    case OP_UIMAD:
    case OP_IMUL:
    case OP_IMUL32I:
        return has_modifier(instruction, MOD_HI) ? describe_high_product : describe_multiplication;
    case OP_XMAD:
        return has_modifier(instruction, MOD_MRG) ? describe_merging_xmad : describe_xmad;
    case OP_SHL:
    case OP_SHR:
        return describe_shift;
    case OP_SHF:
    case OP_USHF:
        return describe_funnel_shift;
    case OP_BFE:
    case OP_BFI:
    case OP_SGXT:
    case OP_USGXT:
        return describe_bit_field;
    case OP_I2I:
        return describe_integer_conversion;
    case OP_LOP:
    case OP_LOP32I:
    case OP_LOP3:
    case OP_ULOP3:
        return describe_logic;
    case OP_PRMT:
    case OP_UPRMT:
        return describe_permutation;
    case OP_SEL:
    case OP_USEL:
    case OP_IMNMX:
    case OP_VIMNMX:
        return describe_choice;
    case OP_HFMA2:
        return describe_half_constant;
    case OP_I2F:
    case OP_S2R:
        return describe_other;
    default:
        return may_be_access(instruction) ? describe_other : NULL;
    }
}

static void clear(Operation *operation) {
    *operation = (Operation){OPERATION_OTHER, .result_width = 32};
}

static bool takes_whole_inputs(const Operation *operation) {
    bool whole = operation->kind != OPERATION_LOGIC && operation->kind != OPERATION_PERMUTE;
    for (unsigned i = 0; i < operation->input_count; i++)
        whole &= is_whole(&operation->inputs[i]);
    return whole;
}

bool describe_operation(const Kernel *kernel, int32_t index, const Read *reads, const Known *known,
                        Operation *operation) {
    const Instruction *instruction = &kernel->code.items[index];
    clear(operation);
    Describe *describe = describer_of(instruction);
    if (!describe || instruction->marks & INSTRUCTION_RELOCATED || instruction->target != NO_TARGET)
        return false;
    Describer describer = {kernel,
                           reads,
                           known,
                           instruction,
                           memo_of(kernel, index),
                           operation,
                           .predicate = -1,
                           .understood = true};
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool is_read = operand->flags & OPERAND_READ,
             is_predicate = operand->kind == OPERAND_PREDICATE || operand->kind == OPERAND_UNIFORM_PREDICATE;
        describer.predicate = (is_read & is_predicate) ? (int)i : describer.predicate;
        describer.sources[describer.source_count] = (uint8_t)i;
        describer.source_count += is_read & !is_predicate & (operand->kind <= OPERAND_CONSTANT);
    }
    describe(&describer);
    if (!describer.understood)
        clear(operation);
    operation->drops_bits = !takes_whole_inputs(operation);
    return describer.uses_constants;
}
