#include "rewriter/passes/stack_index.h"

#include "encoder/encode.h"

// Keeps shadow offsets positive where the code masks them as if they were addresses.
enum { MASKING_BIAS = 0x1000 };

static unsigned shadow_of(FrameEdit *change, Location location) {
    change->failed |= !is_register(location);
    if (!change->failed && !change->shadows[location])
        change->shadows[location] = (uint8_t)take_temporary(change);
    return change->failed ? 0 : change->shadows[location];
}

static uint32_t shadow_offset(const FrameEdit *change, const Pointer *pointer) {
    return (uint32_t)pointer->offset.low + 4 * change->frame->words + change->bias;
}

static void add_shadow(FrameEdit *change, int32_t index, ValueId result) {
    const Values *values = &change->frame->analysis->values;
    const Pointer *pointers = change->frame->pointers.of_value;
    Instruction shadow = change->rewriter->kernel->code.items[index];
    unsigned to = shadow_of(change, values->all.items[result].location);
    if (is_exact_range(pointers[result].offset) && !pointers[result].is_generic) {
        Builder builder = builder_begin(change->rewriter->scratch, values->kernel->arch, &shadow);
        build_move(&builder, to, from_immediate(shadow_offset(change, &pointers[result])));
        change->failed |= !builder_insert_before(&builder, &change->edit, index);
        return;
    }
    Parts parts;
    own_parts(&shadow, &parts);
    parts.operands[values->all.items[result].operand].reg = (uint8_t)to;
    for (Operand *operand = parts.operands; operand < parts.operands + shadow.operand_count; operand++)
        if (operand->kind == OPERAND_PREDICATE && operand->flags & OPERAND_WRITTEN)
            operand->reg = PT; // an unused carry, which might be the original's guard
    bool reads_pointer = false;
    EACH_READ (read, values, index) {
        const Pointer *pointer = &pointers[read->value];
        reads_pointer |= pointer->is_pointer;
        if (pointer->is_pointer && !is_register(read->location) && is_exact_range(pointer->offset) &&
            !pointer->is_generic && shadow.operands[read->operand].flags == OPERAND_READ)
            parts.operands[read->operand] = (Operand){
                .kind = OPERAND_INTEGER, .flags = OPERAND_READ, .value = shadow_offset(change, pointer)};
        else if (pointer->is_pointer)
            parts.operands[read->operand].reg = (uint8_t)shadow_of(change, read->location);
    }
    for (unsigned i = 0; i < shadow.modifier_count; i++) // only the original may end a divergent path
        parts.modifiers[i] = shadow.modifiers[i] == MOD_S ? MOD_NONE : shadow.modifiers[i];
    change->failed |= !reads_pointer || shadow.marks & INSTRUCTION_PINNED ||
                      !reselect_form(values->kernel->arch, &parts, &shadow);
    edit_insert_before(&change->edit, index, &shadow);
}

static void add_shadows(FrameEdit *change) {
    const Values *values = &change->frame->analysis->values;
    const Pointer *pointers = change->frame->pointers.of_value;
    change->has_shadows = true;
    for (ValueId id = 1; id < values->all.count; id++)
        if (pointers[id].is_generic && !is_exact_range(pointers[id].offset))
            change->bias = MASKING_BIAS;
    for (ValueId id = values->first_result[0]; id < values->first_phi[0]; id++) {
        const Value *value = &values->all.items[id];
        if (pointers[id].is_pointer && value->kind == VALUE_RESULT && is_register(value->location))
            add_shadow(change, value->site, id);
    }
}

Index index_of(FrameEdit *change, const FrameAccess *access, Builder *builder) {
    if (!change->has_shadows)
        add_shadows(change);
    const Values *values = &change->frame->analysis->values;
    const Operand *address = &values->kernel->code.items[access->index].operands[access->memory.address];
    const Pointer *pointers = change->frame->pointers.of_value;
    Index index = {address->reg, (int32_t)(address->value - change->bias)};
    if (address->reg == RZ ||
        !pointers[operand_value(values, access->index, access->memory.address, 0)].is_pointer) {
        const Pointer *uniform =
            &pointers[value_before(values, access->index, LOCATION_UNIFORM + address->ureg)];
        change->failed |= !is_exact_range(uniform->offset);
        index.addend += (int32_t)shadow_offset(change, uniform);
        if (index.reg != RZ) { // a copy, since a load may overwrite its own address
            build_move(builder, change->scratch, from_register(index.reg));
            index.reg = change->scratch;
        }
        return index;
    }
    index.reg = shadow_of(change, address->reg);
    if (address->ureg != URZ) {
        build_add(builder, change->scratch, index.reg, (Source){SOURCE_UNIFORM, address->ureg, 0});
        index.reg = change->scratch;
    }
    return index;
}
