#include "rewriter/target/build_packed.h"

static const char *const byte_selectors[] = {"", ".B1", ".B2", ".B3"};

bool is_plain_conversion(const Instruction *instruction) {
    if (instruction->opcode != OP_I2F)
        return false;
    for (unsigned i = 0; i < instruction->modifier_count; i++) {
        Modifier modifier = instruction->modifiers[i];
        if (modifier == MOD_F16 || modifier == MOD_BF16 || modifier == MOD_F64 || modifier == MOD_S)
            return false;
    }
    for (unsigned i = 2; i < instruction->operand_count; i++)
        if (instruction->operands[i].width) // it sets the condition code
            return false;
    const Operand *source = &instruction->operands[1];
    return source->kind == OPERAND_REGISTER && source->width == 1 && source->flags == OPERAND_READ;
}

unsigned slow_unit_cycles(const Arch *arch) {
    return arch->family == FAMILY_VOLTA ? 8 : 4;
}

void build_slow_conversion(Builder *builder, unsigned to, unsigned word, Lane lane) {

    build_text(builder, "I2F%s.%c%u R%u, R%u%s", builder->arch->family == FAMILY_VOLTA ? "" : ".F32",
               lane.is_signed ? 'S' : 'U', lane.width, to, word,
               lane.width == 16 && lane.from ? ".H1" : byte_selectors[lane.from / 8]);
}

void build_fast_conversion(Builder *builder, unsigned to, unsigned word) {
    if (builder->arch->sm >= 86) {
        build_text(builder, "I2FP.F32.S32 R%u, R%u", to, word);
        return;
    }
    // Floats next to 1.5 * 2^23 are one apart, so adding to its bits adds to its value.
    build_add(builder, to, word, from_immediate(0x4b400000));
    build_text(builder, "FADD R%u, R%u, -12582912", to, to);
}

typedef enum { LOGIC_AND, LOGIC_OR, LOGIC_XOR } Logic;

static void build_logic(Builder *builder, Logic logic, unsigned to, unsigned a, unsigned b) {
    static const char *const names[] = {"AND", "OR", "XOR"};
    static const unsigned tables[] = {0xc0, 0xfc, 0x3c};
    if (builder->arch->family == FAMILY_VOLTA)
        build_text(builder, "LOP3.LUT R%u, R%u, R%u, RZ, %#x, !PT", to, a, b, tables[logic]);
    else
        build_text(builder, "LOP.%s R%u, R%u, R%u", names[logic], to, a, b);
}

// to = (a ^ b) & mask
static void build_masked_difference(Builder *builder, unsigned to, unsigned a, unsigned b, uint32_t mask) {
    if (builder->arch->family == FAMILY_VOLTA) {
        build_text(builder, "LOP3.LUT R%u, R%u, %#x, R%u, 0x48, !PT", to, a, mask, b);
        return;
    }
    build_logic(builder, LOGIC_XOR, to, a, b);
    build_and(builder, to, to, mask);
}

// The lanes' top bits are left out of the addition, so that no carry crosses into the next lane.
static void build_lane_sum(Builder *builder, uint32_t top_bits, unsigned to, unsigned a, unsigned b,
                           unsigned scratch) {
    build_and(builder, to, a, ~top_bits);
    build_and(builder, scratch, b, ~top_bits);
    build_add(builder, to, to, from_register(scratch));
    build_masked_difference(builder, scratch, a, b, top_bits);
    build_logic(builder, LOGIC_XOR, to, to, scratch);
}

// a + b is twice their common bits plus those that differ, and also twice their union less those.
static void build_lane_average(Builder *builder, bool rounds_up, uint32_t low_bits, unsigned to, unsigned a,
                               unsigned b, unsigned scratch) {
    bool volta = builder->arch->family == FAMILY_VOLTA;
    build_masked_difference(builder, scratch, a, b, ~low_bits);
    build_logic(builder, rounds_up ? LOGIC_OR : LOGIC_AND, to, a, b);
    if (volta && !rounds_up) {
        build_text(builder, "LEA.HI R%u, R%u, R%u, RZ, 0x1f", to, scratch, to);
        return;
    }
    build_extract(builder, scratch, scratch, 1, 31, false);
    if (rounds_up)
        build_text(builder, volta ? "IADD3 R%u, R%u, -R%u, RZ" : "IADD R%u, R%u, -R%u", to, to, scratch);
    else
        build_add(builder, to, to, from_register(scratch));
}

void build_lane_arithmetic(Builder *builder, LaneArithmetic arithmetic, unsigned width, unsigned to,
                           unsigned a, unsigned b, unsigned scratch) {
    uint32_t low_bits = width == 8 ? 0x01010101 : 0x00010001;
    if (arithmetic == LANES_SUM)
        build_lane_sum(builder, low_bits << (width - 1), to, a, b, scratch);
    else
        build_lane_average(builder, arithmetic == LANES_AVERAGE_UP, low_bits, to, a, b, scratch);
}

bool tests_equality(const Instruction *instruction, unsigned *operand, uint32_t *number) {
    if (instruction->opcode != OP_ISETP || is_guarded(instruction) ||
        instruction->marks & INSTRUCTION_RELOCATED || !has_modifier(instruction, MOD_EQ) ||
        !has_modifier(instruction, MOD_AND) || has_modifier(instruction, MOD_X) ||
        has_modifier(instruction, MOD_EX))
        return false;
    const Operand *a = &instruction->operands[2], *b = a + 1, *also = a + 2;
    *operand = 2;
    *number = b->kind == OPERAND_INTEGER ? b->value : 0;
    return a->flags == OPERAND_READ && b->flags == OPERAND_READ && also->reg == PT &&
           also->flags == OPERAND_READ &&
           (b->kind == OPERAND_INTEGER || (b->kind == OPERAND_REGISTER && b->reg == RZ));
}

void build_unpack_predicates(Builder *builder, unsigned word, unsigned byte, unsigned mask) {
    build_text(builder, "R2P PR, R%u%s, %#x", word, byte_selectors[byte], mask);
}

void build_overwrite_if(Builder *builder, unsigned to, unsigned predicate, unsigned from) {
    if (builder->arch->family == FAMILY_VOLTA)
        build_text(builder, "@P%u IMAD.MOV.U32 R%u, RZ, RZ, R%u", predicate, to, from);
    else
        build_select(builder, to, predicate, from_register(from), from_register(to));
}
