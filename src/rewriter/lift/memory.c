// The meanings of plain loads and stores.
#include "rewriter/lift/describer.h"

static void describe_load_or_store(Describer *describer) {
    const Instruction *instruction = describer->instruction;
    MemoryAccess access;
    describer->understood = describe_access(instruction, &access);
    if (!describer->understood)
        return;
    const Operand *address = &instruction->operands[access.address];
    unsigned words = (access.bytes + 3) / 4;
    Inst *inst = describer->inst;
    begin_operation(describer, access.is_store ? IR_STORE : IR_LOAD, 0);
    inst->memory = (Memory){access.space,   access.bytes,        address->bank,           access.is_signed,
                            access.is_weak, access.is_read_only, (int32_t)address->value, instruction};
    inst->output_count = access.is_store ? 0 : words;
    add_input(describer,
              shifted_left(register_input(describer, access.address, 0, false), base_shift(address)));
    add_input(describer, register_input(describer, access.address, 1, false));
    add_input(describer, address->ureg == URZ ? constant_input(describer, 0)
                                              : register_input(describer, access.address, 0, true));
    for (unsigned part = 0; part < words && access.is_store; part++)
        add_input(describer, field_of(register_input(describer, access.data, part, false), 0,
                                      MIN(8 * access.bytes, 32), false));
}

Rule *memory_rule(const Instruction *instruction) {
    return may_be_access(instruction) ? describe_load_or_store : NULL;
}
