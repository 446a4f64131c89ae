// The meanings of integer comparisons, and of logic on predicates.
#include "rewriter/lift/describer.h"

// Their second result, the opposite test, is not described.
static void output_first_predicate(Describer *describer) {
    describer->output = 0;
}

static Condition condition_of(const Instruction *instruction) {
    static const Modifier names[] = {MOD_F, MOD_LT, MOD_EQ, MOD_LE, MOD_GT, MOD_NE, MOD_GE, MOD_T};
    Condition condition = 0;
    while (condition + 1 < COUNT_OF(names) && !has_modifier(instruction, names[condition]))
        condition++;
    return condition;
}

static Join join_of(Modifier modifier) {
    return modifier == MOD_OR ? JOIN_OR : modifier == MOD_XOR ? JOIN_XOR : JOIN_AND;
}

static void describe_comparison(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    ALLOW(describer, MOD_F, MOD_LT, MOD_EQ, MOD_LE, MOD_GT, MOD_NE, MOD_GE, MOD_T, MOD_U32, MOD_S32, MOD_AND,
          MOD_OR, MOD_XOR);
    output_first_predicate(describer);
    begin_operation(describer, IR_COMPARE,
                    has_modifier(instruction, MOD_OR)    ? JOIN_OR
                    : has_modifier(instruction, MOD_XOR) ? JOIN_XOR
                                                         : JOIN_AND);
    describer->inst->condition = condition_of(instruction);
    describer->inst->is_signed = !has_modifier(instruction, MOD_U32);
    add_input(describer, plain_source(describer, 0));
    add_input(describer, plain_source(describer, 1));
    add_input(describer, predicate_arg(describer, 4));
}

static uint8_t join_tables(Join join, uint8_t a, uint8_t b) {
    return join == JOIN_AND ? a & b : join == JOIN_OR ? a | b : a ^ b;
}

// PLOP3 has a truth table. PSETP joins the first two sources, and then the third.
static void describe_predicate_logic(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    ALLOW(describer, MOD_LUT, MOD_AND, MOD_OR, MOD_XOR);
    output_first_predicate(describer);
    if (instruction->opcode == OP_PSETP)
        begin_operation(describer, IR_PREDICATE_LOGIC,
                        join_tables(join_of(instruction->modifiers[1]),
                                    join_tables(join_of(instruction->modifiers[0]), TABLE_A, TABLE_B),
                                    TABLE_C));
    else
        begin_operation(describer, IR_PREDICATE_LOGIC, instruction->operands[5].value);
    for (int operand = 2; operand < 5; operand++)
        add_input(describer, predicate_arg(describer, operand));
}

Rule *predicate_rule(const Instruction *instruction) {
    switch (instruction->opcode) {
    case OP_ISETP:
    case OP_UISETP:
        return describe_comparison;
    case OP_PSETP:
    case OP_PLOP3:
    case OP_UPLOP3:
        return describe_predicate_logic;
    default:
        return NULL;
    }
}
