#include "rewriter/target/build_global.h"

#include "encoder/encode.h"
#include "flow/transfer.h"

enum { MAX_ADDITIONS = 4 };

static bool has_no_displacement(const Instruction *instruction) {
    return instruction->opcode == OP_LDG && instruction->form->unit == UNIT_TEXTURE;
}

static const Instruction *definition(const Analysis *analysis, ValueId id) {
    if (!id || is_bank_word(id) || value_of(analysis, id)->kind != VALUE_RESULT)
        return NULL;
    return &analysis->kernel->code.items[value_of(analysis, id)->site];
}

static bool takes_carry_from(const Analysis *analysis, int32_t index, int32_t producer) {
    const Value *carry = value_of(analysis, value_before(&analysis->values, index, LOCATION_CONDITION_CODE));
    return carry->kind == VALUE_RESULT && carry->site == producer;
}

// `IADD32I low.CC, a, k` with `IADD.X high, RZ, b` is the pair b:a plus the unsigned k.
static bool peel_addition(const Analysis *analysis, ValueId pair[2], int64_t *offset) {
    const Instruction *low = definition(analysis, pair[0]), *high = definition(analysis, pair[1]);
    const Operation *sum = low ? operation_of(analysis, pair[0]) : NULL;
    if (!sum || !high || sum->kind != OPERATION_SUM || sum->input_count != 2 || high->opcode != OP_IADD ||
        (low->opcode != OP_IADD32I && low->opcode != OP_IADD))
        return false;
    int32_t high_index = value_of(analysis, pair[1])->site;
    const Operand *zero = data_source(high, 0), *upper = data_source(high, 1);
    for (unsigned i = 0; i < high->modifier_count; i++)
        if (high->modifiers[i] != MOD_NONE && high->modifiers[i] != MOD_X)
            return false;
    if (!has_modifier(high, MOD_X) || zero->reg != RZ || zero->flags != OPERAND_READ ||
        upper->kind != OPERAND_REGISTER || upper->flags != OPERAND_READ ||
        !takes_carry_from(analysis, high_index, value_of(analysis, pair[0])->site) ||
        sum->inputs[0].negated || sum->inputs[1].negated || !sum->inputs[1].is_constant)
        return false;
    *offset += sum->inputs[1].constant;
    pair[0] = copied_value(analysis, sum->inputs[0].value);
    pair[1] = copied_value(
        analysis, operand_value(&analysis->values, high_index, (unsigned)(upper - high->operands), 0));
    return true;
}

AddressBase split_address(const Analysis *analysis, int32_t index, const MemoryAccess *access,
                          int64_t *offset) {
    const Instruction *instruction = &analysis->kernel->code.items[index];
    const Operand *address = &instruction->operands[access->address];
    const Values *values = &analysis->values;
    AddressBase base = {.suffixes = {address->suffixes[0], address->suffixes[1]}};
    EACH_READ (read, values, index) {
        if (read->operand != access->address)
            continue;
        unsigned uniform = read->location - LOCATION_UNIFORM;
        unsigned slot = is_register(read->location)         ? (unsigned)(read->location - address->reg)
                        : uniform - address->descriptor < 2 ? 4 + uniform - address->descriptor
                                                            : 2 + uniform - address->ureg;
        base.values[slot % COUNT_OF(base.values)] = copied_value(analysis, read->value);
    }
    *offset = (int32_t)address->value;
    for (int i = 0; has_no_displacement(instruction) && i < MAX_ADDITIONS &&
                    peel_addition(analysis, base.values, offset);)
        i++;
    return base;
}

static bool is_size(Modifier modifier) {
    return modifier == MOD_U8 || modifier == MOD_S8 || modifier == MOD_U16 || modifier == MOD_S16 ||
           modifier == MOD_32 || modifier == MOD_64 || modifier == MOD_128;
}

// Kepler's .T and .P only say whether more texture instructions follow at once.
static Modifier essence(Modifier modifier) {
    return is_size(modifier) ? MOD_32 : modifier == MOD_T ? MOD_P : modifier == MOD_S ? MOD_NONE : modifier;
}

bool differ_in_size_only(const Instruction *a, const Instruction *b) {
    bool same = a->opcode == b->opcode && a->modifier_count == b->modifier_count;
    for (unsigned i = 0; same && i < a->modifier_count; i++)
        same = essence(a->modifiers[i]) == essence(b->modifiers[i]);
    return same;
}

bool is_transparent_to_memory(const Arch *arch, const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    // From sm_80, DEPBAR also waits for asynchronous copies, so it orders memory.
    return is_pure(instruction) || opcode == OP_TEXDEPBAR || (opcode == OP_DEPBAR && arch->sm < 80) ||
           opcode == OP_SSY || opcode == OP_PBK || opcode == OP_BSSY;
}

void build_widened(Builder *builder, const Instruction *like, unsigned skipped, unsigned bytes,
                   unsigned data) {
    MemoryAccess access;
    Instruction wide = *like;
    builder->failed |= !describe_access(like, &access);
    if (builder->failed)
        return;
    Parts *parts = own_parts(&wide, NEW_RAW(builder->arena, Parts, 1));
    Modifier size = bytes == 2 ? MOD_U16 : bytes == 4 ? MOD_32 : bytes == 8 ? MOD_64 : MOD_128;
    for (unsigned i = 0; i < wide.modifier_count; i++)
        parts->modifiers[i] = is_size(wide.modifiers[i]) ? size : essence(wide.modifiers[i]);
    Operand *address = &parts->operands[access.address];
    if (skipped && has_no_displacement(like)) {
        build_and(builder, data, address->reg, -bytes);
        if (address->width == 2)
            build_move(builder, data + 1, from_register(address->reg + 1U));
        address->reg = (uint8_t)data;
    } else {
        address->value -= skipped;
    }
    parts->operands[access.data].reg = (uint8_t)data;
    parts->operands[access.data].width = (uint8_t)((bytes + 3) / 4);
    wide.marks = 0;
    builder->failed |= !reselect_form(builder->arch, parts, &wide) || !describe_access(&wide, &access) ||
                       access.bytes != bytes;
    VEC_PUSH(builder->arena, &builder->code, wide);
}
