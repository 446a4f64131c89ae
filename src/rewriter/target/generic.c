#include "rewriter/target/generic.h"

#include "encoder/machine.h"
#include "program/transfer.h"
#include "rewriter/target/launch.h"

// The stack lies at the top of its window, so a displacement up to this leaves the base inside too.
enum { MAX_PLAIN_DISPLACEMENT = 1 << 20 };

bool may_be_generic_access(const Inst *inst) {
    if (inst->op == IR_OPAQUE)
        return inst->machine->opcode == OP_LD || inst->machine->opcode == OP_ST;
    return is_access(inst) && inst->memory.space == SPACE_GENERIC;
}

static Arg register_at(Function *function, const Inst *inst, unsigned operand, unsigned part) {
    for (uint32_t i = 0; i < operand_count_of(inst); i++)
        if (inst->args[i].slot.operand == operand && inst->args[i].slot.part == part)
            return whole(inst->args[i].value);
    return whole(immediate(function, 0));
}

// The predicate only repeats what the address says. On later architectures it means something else.
static bool describe_without_hint(Function *function, const Inst *inst, GenericAccess *access) {
    Machine plain;
    MemoryAccess found;
    if (function->arch->family != FAMILY_MAXWELL)
        return false;
    copy_machine(inst->machine, &plain);
    plain.parts.operands[plain.instruction.operand_count - 1].reg = PT;
    if (!describe_access(&plain.instruction, &found))
        return false;
    unsigned words = (found.bytes + 3) / 4;
    access->op = found.is_store ? IR_STORE : IR_LOAD;
    access->memory = (Memory){SPACE_GENERIC,
                              found.bytes,
                              .is_signed = found.is_signed,
                              .is_weak = found.is_weak,
                              .is_read_only = found.is_read_only,
                              .offset = (int32_t)plain.parts.operands[found.address].value,
                              .like = inst->machine};
    for (unsigned part = 0; part < INPUT_DATA; part++)
        access->args[access->arg_count++] = register_at(function, inst, found.address, part);
    for (unsigned part = 0; found.is_store && part < words; part++)
        access->args[access->arg_count++] = register_at(function, inst, found.data, part);
    access->input_count = access->arg_count;
    return inst->result_count == (found.is_store ? 0 : words);
}

bool describe_generic_access(Function *function, const Inst *inst, GenericAccess *access) {
    *access = (GenericAccess){0};
    if (!may_be_generic_access(inst) || inst->effects & (EFFECT_PINNED | EFFECT_CONTROL))
        return false;
    if (inst->op == IR_OPAQUE)
        return describe_without_hint(function, inst, access) && access->memory.is_weak;
    if (operand_count_of(inst) > MAX_GENERIC_ARGS || inst->result_count != inst->output_count)
        return false;
    *access = (GenericAccess){inst->op, inst->memory, .input_count = inst->input_count,
                              .arg_count = operand_count_of(inst)};
    memcpy(access->args, inst->args, access->arg_count * sizeof *inst->args);
    const Value *uniform = inst->args[INPUT_UNIFORM_BASE].value;
    return inst->memory.is_weak && uniform->is_constant && !uniform->constant;
}

bool may_reach_stack(const Inst *inst) {
    Space space = inst->memory.space;
    bool takes_address = is_access(inst) || (inst->op == IR_OPAQUE && reaches_memory(inst->machine, &space));
    return takes_address && space == SPACE_GENERIC && inst->control != AVOIDS_LOCAL_WINDOW;
}

Value *build_is_local(Builder *builder, const GenericAccess *access, const Arg *also) {
    Function *function = builder->function;
    Arg low = access->args[INPUT_BASE], high = access->args[INPUT_BASE_HIGH];
    uint32_t offset = (uint32_t)access->memory.offset;
    if (offset > MAX_PLAIN_DISPLACEMENT) {
        bool is_negative = access->memory.offset < 0;
        Value *carries = build_compare(builder, IF_GREATER, false, low, number(builder, ~offset), NULL);
        Value *step = build_select(builder, whole(carries), immediate(function, !is_negative),
                                   immediate(function, is_negative ? UINT32_MAX : 0));
        high = whole(build_add(builder, high, whole(step)));
        low = whole(build_add(builder, low, number(builder, offset)));
    }
    Value *window_high = local_window_upper_word(function);
    Arg is_near = whole(build_compare(builder, IF_EQUAL, false, high, whole(window_high), also));
    return build_compare(builder, IF_LESS, false,
                         whole(build_offset_in_window(builder, SPACE_LOCAL, low.value)),
                         number(builder, LOCAL_ADDRESS_MASK + 1), &is_near);
}

const Instruction *global_counterpart(Function *function, const Instruction *generic) {
    if (function->arch->family < FAMILY_MAXWELL)
        return generic;
    Mnemonic mnemonic = {.opcode = generic->opcode == OP_LD ? OP_LDG : OP_STG};
    unsigned modifiers = 0, count = 0;
    for (unsigned i = 0; i < generic->modifier_count; i++) {
        if (generic->modifiers[i] == MOD_NONE)
            continue;
        if (modifiers == COUNT_OF(mnemonic.modifiers))
            return NULL;
        mnemonic.modifiers[modifiers++] = generic->modifiers[i];
    }
    Operand operands[MAX_OPERANDS];
    for (unsigned i = 0; i < generic->operand_count; i++) {
        if (generic->operands[i].kind == OPERAND_PREDICATE)
            continue;
        operands[count] = generic->operands[i];
        operands[count++].value = 0; // a global offset has fewer bits, which selection sees to
    }
    Machine machine;
    return make_machine(function->arch, mnemonic, operands, count, &machine)
               ? keep_machine(function->arena, &machine)
               : NULL;
}

// The place of an operand among the words that the instruction reads.
static unsigned source_number(const Instruction *instruction, unsigned operand) {
    unsigned number = 0;
    for (unsigned i = 0; i < operand; i++)
        number += !(instruction->operands[i].flags & OPERAND_WRITTEN);
    return number;
}

bool adds_to_upper_word(const Value *result, const Arg *operand) {
    const Instruction *instruction = result->def->machine;
    if (!instruction || operand->slot.operand >= instruction->operand_count || result->slot.operand != 0 ||
        instruction->operands[operand->slot.operand].flags & (OPERAND_NEGATED | OPERAND_INVERTED))
        return false;
    unsigned number = source_number(instruction, operand->slot.operand);
    switch (instruction->opcode) {
    case OP_IADD3:
    case OP_UIADD3:
    case OP_IADD64:
        return works_on_pairs(instruction) ? operand->slot.part == 1 && result->slot.part == 1
                                           : has_modifier(instruction, MOD_X);
    case OP_LEA:
    case OP_ULEA:
        return has_modifier(instruction, MOD_HI) && number == 1;
    case OP_IMAD:
    case OP_UIMAD:
        if (has_modifier(instruction, MOD_WIDE))
            return number == 2 && operand->slot.part == 1 && result->slot.part == 1;
        const Operand *next = &instruction->operands[operand->slot.operand + 1];
        return has_modifier(instruction, MOD_X) && !has_modifier(instruction, MOD_HI) &&
               (number == 2 || (number == 0 && next->kind == OPERAND_INTEGER && next->value == 1));
    default:
        return false;
    }
}

bool is_address_operand(const Arg *operand) {
    const Inst *user = operand->user;
    if (is_access(user))
        return operand < user->args + INPUT_DATA;
    return user->machine && operand->slot.operand < user->machine->operand_count &&
           user->machine->operands[operand->slot.operand].kind == OPERAND_MEMORY;
}
