#include "rewriter/target/memory.h"

static bool classify(Opcode opcode, MemoryAccess *access) {
    *access = (MemoryAccess){.is_weak = true, .bytes = 4, .data = MAX_OPERANDS, .address = MAX_OPERANDS};
    access->is_store = opcode == OP_ST || opcode == OP_STG || opcode == OP_STS || opcode == OP_STL;
    switch (opcode) {
    case OP_LD:
    case OP_ST:
        access->space = SPACE_GENERIC;
        return true;
    case OP_LDG:
    case OP_STG:
        access->space = SPACE_GLOBAL;
        return true;
    case OP_LDS:
    case OP_STS:
        access->space = SPACE_SHARED;
        return true;
    case OP_LDL:
    case OP_STL:
        access->space = SPACE_LOCAL;
        return true;
    case OP_LDC:
        access->space = SPACE_CONSTANT;
        return true;
    default:
        return false;
    }
}

static void read_modifier(Modifier modifier, MemoryAccess *access) {
    switch (modifier) {
    case MOD_U8:
    case MOD_S8:
    case MOD_U16:
    case MOD_S16:
        access->bytes = modifier == MOD_U8 || modifier == MOD_S8 ? 1 : 2;
        access->is_signed = modifier == MOD_S8 || modifier == MOD_S16;
        break;
    case MOD_64:
        access->bytes = 8;
        break;
    case MOD_128:
    case MOD_U_128:
        access->bytes = 16;
        break;
    case MOD_CONSTANT:
    case MOD_CONSTANT_SYS:
    case MOD_CI:
    case MOD_P:
    case MOD_T: // Kepler's loads through the texture unit
        access->is_read_only = true;
        break;
    case MOD_NONE:
    case MOD_32:
    case MOD_E:
    case MOD_S:
    case MOD_U:
    case MOD_SYS:
    case MOD_IA:
    case MOD_CA:
    case MOD_WB:
    case MOD_EN:
    case MOD_EF:
    case MOD_LU:
        break;
    default:
        access->is_weak = false;
    }
}

bool describe_memory_unit(const Instruction *instruction, MemoryAccess *access) {
    if (!classify(instruction->opcode, access))
        return false;
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        read_modifier(instruction->modifiers[i], access);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        if (operand->kind == OPERAND_MEMORY || operand->kind == OPERAND_CONSTANT)
            access->address = i;
        else if (operand->kind == OPERAND_REGISTER && access->data == MAX_OPERANDS)
            access->data = i;
        else if (operand->kind != OPERAND_PREDICATE || operand->reg != PT ||
                 operand->flags & OPERAND_INVERTED)
            return false;
    }
    return access->data < MAX_OPERANDS && access->address < MAX_OPERANDS &&
           instruction->operands[access->data].width == (access->bytes + 3) / 4;
}

bool may_use_shared_memory(const Instruction *instruction) {
    MemoryAccess access;
    Unit unit = instruction->form->unit;
    if (describe_access(instruction, &access))
        return access.space == SPACE_SHARED || access.space == SPACE_GENERIC;
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == OPERAND_MEMORY && instruction->opcode != OP_ATOMG)
            return true;
    return unit == UNIT_TENSOR;
}
