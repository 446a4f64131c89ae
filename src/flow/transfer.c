#include "flow/transfer.h"

#include "flow/cfg.h"

int address_operand(const Instruction *instruction) {
    int found = -1;
    for (int i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].kind == OPERAND_TARGET)
            return i;
        if (instruction->operands[i].kind == OPERAND_INTEGER && found < 0)
            found = i;
    }
    return found;
}

static Transfer transfer_of_opcode(const Instruction *instruction) {
    switch (instruction->opcode) {
    case OP_BRA:
        return TRANSFER_BRANCH;
    case OP_WARPSYNC:
        return has_modifier(instruction, MOD_COLLECTIVE) ? TRANSFER_BRANCH : TRANSFER_NONE;
    case OP_BRX:
    case OP_BRXU:
        return instruction->marks & INSTRUCTION_INDIRECT_CALL ? TRANSFER_EXTERNAL_CALL : TRANSFER_TABLE;
    case OP_PRET:
        return instruction->marks & INSTRUCTION_INDIRECT_CALL ? TRANSFER_NONE : TRANSFER_UNFOLLOWED;
    case OP_CAL:
    case OP_CALL:
        return has_modifier(instruction, MOD_ABS) ||
                       instruction->marks & (INSTRUCTION_RELOCATED | INSTRUCTION_INDIRECT_CALL)
                   ? TRANSFER_EXTERNAL_CALL
                   : TRANSFER_CALL;
    case OP_JCAL:
        return TRANSFER_EXTERNAL_CALL;
    case OP_RET:
        return TRANSFER_RETURN;
    case OP_EXIT:
    case OP_KILL:
    case OP_KIL:
        return TRANSFER_EXIT;
    case OP_SYNC:
        return TRANSFER_SYNC;
    case OP_BRK:
        return TRANSFER_BREAK;
    case OP_CONT:
        return TRANSFER_CONTINUE;
    case OP_JMP:
    case OP_JMX:
    case OP_JMXU:
    case OP_PEXIT:
    case OP_PLONGJMP:
    case OP_LONGJMP:
    case OP_RTT:
        return TRANSFER_UNFOLLOWED;
    default:
        return TRANSFER_NONE;
    }
}

Transfer transfer_of(const Instruction *instruction) {
    Transfer transfer = transfer_of_opcode(instruction);
    if (!instruction->joins)
        return transfer;
    return transfer || transfer_prepared_by(instruction) ? TRANSFER_UNFOLLOWED : TRANSFER_SYNC;
}

Transfer transfer_prepared_by(const Instruction *instruction) {
    return instruction->opcode == OP_SSY    ? TRANSFER_SYNC
           : instruction->opcode == OP_PBK  ? TRANSFER_BREAK
           : instruction->opcode == OP_PCNT ? TRANSFER_CONTINUE
                                            : TRANSFER_NONE;
}

static bool is_condition(const Instruction *instruction, unsigned index) {
    const Operand *operand = &instruction->operands[index];
    const OperandForm *form = instruction->form->operands[index];
    if (operand->kind == OPERAND_PREDICATE || operand->kind == OPERAND_UNIFORM_PREDICATE)
        return operand->reg != PT || operand->flags & OPERAND_INVERTED;
    // The default test of CC is the one that is always true.
    return operand->kind == OPERAND_NAME &&
           operand->value != (form->main.entries[form->default_value] & ~CHOICE_SILENT);
}

bool is_conditional(const Instruction *instruction) {
    if (is_guarded(instruction) || instruction->opcode == OP_WARPSYNC)
        return true;
    if (instruction->joins && instruction->opcode != OP_NOP)
        return false;
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (is_condition(instruction, i))
            return true;
    return has_modifier(instruction, MOD_DIV) || has_modifier(instruction, MOD_CONV);
}

bool ends_block(const Instruction *instruction) {
    return transfer_of(instruction) != TRANSFER_NONE;
}

bool leaves_section(const Kernel *kernel, int32_t index) {
    Transfer transfer = transfer_of(&kernel->code.items[index]);
    return transfer == TRANSFER_EXTERNAL_CALL ||
           (transfer == TRANSFER_RETURN && !kernel->function->is_kernel);
}

bool refuse_instruction(const Instruction *instruction, const char *what, Error *error) {
    const char *name = opcode_name(instruction->opcode);
    if (instruction->origin == NO_ORIGIN)
        return FAIL(error, SASSFIX_UNSUPPORTED, "a new %s %s", name, what);
    return FAIL(error, SASSFIX_UNSUPPORTED, "%s at 0x%x %s", name, instruction->origin, what);
}

const Operand *data_source(const Instruction *instruction, unsigned position) {
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool is_data = operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_UNIFORM ||
                       operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_CONSTANT;
        if (is_data && !(operand->flags & OPERAND_WRITTEN) && !position--)
            return operand;
    }
    return NULL;
}

const Operand *moved_operand(const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    if (opcode == OP_MOV || opcode == OP_MOV32I || opcode == OP_UMOV)
        return data_source(instruction, 0);
    if (opcode != OP_IMAD || instruction->operands[0].width != 1 || has_modifier(instruction, MOD_X) ||
        has_modifier(instruction, MOD_HI))
        return NULL;
    const Operand *factor = data_source(instruction, 0), *addend = data_source(instruction, 2);
    return addend && factor->reg == RZ && !(addend->flags & OPERAND_NEGATED) ? addend : NULL;
}

const Operand *moved_immediate(const Instruction *instruction) {
    const Operand *source = moved_operand(instruction);
    return source && source->kind == OPERAND_INTEGER ? source : NULL;
}

const Operand *find_operand_of_kind(const Instruction *instruction, OperandKind kind) {
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == kind)
            return &instruction->operands[i];
    return NULL;
}

const Operand *address_register(const Instruction *instruction) {
    const Operand *operand = find_operand_of_kind(instruction, OPERAND_REGISTER);
    return operand ? operand : find_operand_of_kind(instruction, OPERAND_UNIFORM);
}
