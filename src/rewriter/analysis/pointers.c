#include "rewriter/analysis/pointers.h"

#include "rewriter/target/launch.h"

// A range that keeps growing is in a loop, and loses its bounds.
enum { MAX_GROWTH = 3, STACK_ALIGNMENT = 8 };

typedef struct {
    const Analysis *analysis;
    Pointers *pointers;
    ValueId top, window; // words of constant bank 0
    bool changed, failed;
    bool *is_pointer; // by value, as in its Pointer
    bool holds_pointer[LOCATION_COUNT];
    // By instruction: it is needed, and names `top` or has a pointer among its inputs. Most have not.
    bool *is_involved;
    uint32_t *first_use; // by value: a list of its uses, counted from 1
    struct Use {
        int32_t instruction;
        uint32_t next;
    } * uses;
} Tracer;

static Pointer pointer_in(const Tracer *tracer, ValueId id) {
    if (id == tracer->top)
        return (Pointer){range_exactly(0), true, true, false, 0};
    return is_bank_word(id) ? (Pointer){0} : tracer->pointers->of_value[id];
}

static bool is_window(const Tracer *tracer, const Input *input) {
    return is_whole(input) && copied_value(tracer->analysis, input->value) == tracer->window;
}

static Pointer join(Tracer *tracer, Pointer a, Pointer b) {
    if (!a.is_placed || !b.is_placed)
        return a.is_placed ? a : b;
    tracer->failed |= a.is_generic != b.is_generic;
    a.offset = range_join(a.offset, b.offset);
    return a;
}

static void update(Tracer *tracer, ValueId id, Pointer found) {
    Pointer *pointer = &tracer->pointers->of_value[id];
    Pointer joined = join(tracer, *pointer, found);
    joined.is_pointer = true;
    if (pointer->is_pointer && joined.is_placed == pointer->is_placed &&
        joined.offset.low == pointer->offset.low && joined.offset.high == pointer->offset.high &&
        joined.offset.stride == pointer->offset.stride && joined.offset.bounded == pointer->offset.bounded)
        return;
    joined.growth = (uint8_t)MIN(pointer->growth + 1, MAX_GROWTH + 1);
    if (joined.growth > MAX_GROWTH && joined.is_placed)
        joined.offset = range_without_bounds(joined.offset);
    *pointer = joined;
    tracer->changed = true;
    if (tracer->is_pointer[id])
        return;
    tracer->is_pointer[id] = tracer->holds_pointer[value_of(tracer->analysis, id)->location] = true;
    for (uint32_t use = tracer->first_use[id]; use; use = tracer->uses[use].next)
        tracer->is_involved[tracer->uses[use].instruction] =
            tracer->analysis->needed[tracer->uses[use].instruction];
}

static Pointer trace_sum(Tracer *tracer, const Operation *operation) {
    Pointer result = {0};
    unsigned skipped = 0;
    int windows = 0;
    for (unsigned i = 0; i < operation->input_count; i++) {
        const Input *input = &operation->inputs[i];
        Pointer pointer = pointer_in(tracer, input->value);
        bool is_term = operation->kind == OPERATION_SUM || i >= 2;
        if (pointer.is_pointer) {
            tracer->failed |= result.is_pointer || !is_term || !is_whole(input) || input->negated;
            result = pointer;
        } else if (is_term && is_window(tracer, input)) {
            windows += input->negated ? -1 : 1;
        } else {
            continue;
        }
        skipped |= 1U << i;
    }
    windows += result.is_generic;
    tracer->failed |= result.is_placed && windows != 0 && windows != 1;
    result.is_generic = windows;
    result.offset = range_add(result.offset, range_of_terms(&tracer->pointers->numbers, operation, skipped));
    return result;
}

// Old architectures convert to and from generic addresses with OR and AND, and add small offsets with OR.
static Pointer trace_logic(Tracer *tracer, const Operation *operation) {
    Pointer result = {0};
    uint32_t inputs[MAX_INPUTS] = {0}, window_bits = 0;
    unsigned position = 0;
    for (unsigned i = 0; i < operation->input_count; i++) {
        const Input *input = &operation->inputs[i];
        if (pointer_in(tracer, input->value).is_pointer) {
            tracer->failed |= result.is_pointer || !is_whole(input);
            result = pointer_in(tracer, input->value);
            position = i;
        } else if (is_window(tracer, input)) {
            inputs[i] = window_bits = ~(uint32_t)LOCAL_ADDRESS_MASK;
        } else {
            tracer->failed |= !input->is_constant;
            inputs[i] = input->constant;
        }
    }
    uint32_t set = apply_operation(operation, inputs);
    inputs[position] = UINT32_MAX;
    uint32_t kept = apply_operation(operation, inputs);
    if (kept == LOCAL_ADDRESS_MASK && !set && !window_bits) {
        result.is_generic = false;
    } else if (kept == UINT32_MAX && window_bits && set == window_bits) {
        result.is_generic = true;
    } else {
        tracer->failed |=
            kept != UINT32_MAX || set >= STACK_ALIGNMENT ||
            (result.is_placed && (result.offset.stride % STACK_ALIGNMENT || result.offset.low & set));
        result.offset = range_add(result.offset, range_exactly(set));
    }
    return result;
}

static Pointer trace_operation(Tracer *tracer, int32_t index) {
    const Operation *operation = tracer->analysis->operations[index];
    Pointer first = pointer_in(tracer, operation->inputs[0].value),
            second = pointer_in(tracer, operation->inputs[1].value);
    tracer->failed |= operation->result_width < 32;
    switch (operation->kind) {
    case OPERATION_SUM:
    case OPERATION_PRODUCT:
        return trace_sum(tracer, operation);
    case OPERATION_LOGIC:
        return trace_logic(tracer, operation);
    case OPERATION_SELECT:
        return join(tracer, first, second);
    default:
        break;
    }
    const Values *values = &tracer->analysis->values;
    first = pointer_in(tracer, values->reads.items[values->first_read[index + 1] - 1].value);
    tracer->failed |= !is_copy_to_uniform(&tracer->analysis->kernel->code.items[index]) ||
                      (first.is_placed && !is_exact_range(first.offset));
    return first;
}

static unsigned count_top_operands(const Tracer *tracer, const Instruction *instruction) {
    unsigned count = 0;
    for (const Operand *operand = instruction->operands;
         operand < instruction->operands + instruction->operand_count; operand++)
        count += (operand->kind == OPERAND_CONSTANT) & (operand->reg == RZ) &
                 (bank_word(operand->bank, operand->value) == tracer->top);
    return count;
}

// How many of the instruction's operands are stack addresses, leaving out a local access's own address.
static unsigned count_pointer_operands(const Tracer *tracer, int32_t index) {
    const Values *values = &tracer->analysis->values;
    const Instruction *instruction = &tracer->analysis->kernel->code.items[index];
    MemoryAccess access;
    unsigned address = describe_access(instruction, &access) && access.space == SPACE_LOCAL ? access.address
                                                                                            : MAX_OPERANDS,
             count = 0;
    EACH_READ (read, values, index)
        count += read->operand != address && pointer_in(tracer, read->value).is_pointer;
    return count + count_top_operands(tracer, instruction);
}

// The first from `index` on in the block, or else the block's end.
static int32_t next_involved(const Tracer *tracer, const Block *block, int32_t index) {
    const bool *found = memchr(tracer->is_involved + index, true, (size_t)(block->end - index));
    return found ? (int32_t)(found - tracer->is_involved) : block->end;
}

static void trace_instruction(Tracer *tracer, int32_t index) {
    const Analysis *analysis = tracer->analysis;
    const Values *values = &analysis->values;
    ValueId result = register_result(values, index);
    if (result && count_pointer_operands(tracer, index)) {
        tracer->failed |= values->first_read[index] == values->first_read[index + 1] &&
                          analysis->operations[index]->kind != OPERATION_SUM;
        if (!tracer->failed)
            update(tracer, result, trace_operation(tracer, index));
    }
    EACH_RESULT (id, values, index) {
        const Value *value = value_of(analysis, id);
        if (value->kind == VALUE_MERGE && analysis->demanded[id] &&
            (pointer_in(tracer, id - 1).is_pointer || pointer_in(tracer, value->previous).is_pointer))
            update(tracer, id, join(tracer, pointer_in(tracer, id - 1), pointer_in(tracer, value->previous)));
    }
}

static void trace_phi(Tracer *tracer, ValueId phi) {
    const Values *values = &tracer->analysis->values;
    Pointer joined = {0};
    for (size_t i = 0, count = phi_input_count(values, phi); i < count; i++)
        if (tracer->is_pointer[phi_input(values, phi, i)])
            joined = join(tracer, joined, pointer_in(tracer, phi_input(values, phi, i)));
    if (joined.is_pointer)
        update(tracer, phi, joined);
}

// A register that was never written may stand in for an address on a path that does not use it.
static bool is_pointer_or_unset(const Tracer *tracer, ValueId id) {
    return !id || pointer_in(tracer, id).is_pointer ||
           (!is_bank_word(id) && value_of(tracer->analysis, id)->kind == VALUE_ENTRY);
}

// Unoptimised code tests for stack overflow, which a smaller frame only makes less likely.
static bool uses_stack_limit(const Analysis *analysis, int32_t index) {
    const Values *values = &analysis->values;
    EACH_READ (read, values, index) {
        const Value *value = value_of(analysis, read->value);
        if (value->kind == VALUE_RESULT && reads_stack_limit(&analysis->kernel->code.items[value->site]))
            return true;
    }
    return false;
}

// Once all addresses are known: is every use one that can be followed, and is no address mixed with numbers?
static bool is_contained(const Tracer *tracer, int32_t index) {
    const Analysis *analysis = tracer->analysis;
    const Values *values = &analysis->values;
    const Operation *operation = analysis->operations[index];
    unsigned operands = count_pointer_operands(tracer, index);
    ValueId result = register_result(values, index);
    if (operands && !result)
        return (operands == 2 || uses_stack_limit(analysis, index)) &&
               is_integer_comparison(&analysis->kernel->code.items[index]);
    EACH_RESULT (id, values, index) {
        const Value *value = value_of(analysis, id);
        if (value->kind == VALUE_RESULT
                ? operands && id != result && (analysis->demanded[id] || value->location < LOCATION_PREDICATE)
                : pointer_in(tracer, id).is_pointer &&
                      !(is_pointer_or_unset(tracer, id - 1) && is_pointer_or_unset(tracer, value->previous)))
            return false;
    }
    return !operands || operation->kind != OPERATION_SELECT || operands == 2;
}

static int32_t trace_block(Tracer *tracer, int32_t number) {
    const Analysis *analysis = tracer->analysis;
    const Block *block = &analysis->cfg.blocks.items[number];
    EACH_READ_PHI (phi, &analysis->values, number)
        if (tracer->holds_pointer[value_of(analysis, *phi)->location] && analysis->demanded[*phi])
            trace_phi(tracer, *phi);
    if (tracer->failed)
        return block->first;
    for (int32_t index = block->first; (index = next_involved(tracer, block, index)) < block->end; index++) {
        trace_instruction(tracer, index);
        if (tracer->failed)
            return index;
    }
    return -1;
}

static int32_t find_escape(const Tracer *tracer, int32_t number) {
    const Analysis *analysis = tracer->analysis;
    const Values *values = &analysis->values;
    const Block *block = &analysis->cfg.blocks.items[number];
    EACH_READ_PHI (phi, values, number)
        for (size_t i = 0; tracer->is_pointer[*phi] && i < phi_input_count(values, *phi); i++)
            if (!is_pointer_or_unset(tracer, phi_input(values, *phi, i)))
                return block->first;
    for (int32_t index = block->first; (index = next_involved(tracer, block, index)) < block->end; index++)
        if (!is_contained(tracer, index))
            return index;
    return -1;
}

// What a guarded write may leave in place counts as a use too.
static void link_uses(Tracer *tracer) {
    const Values *values = &tracer->analysis->values;
    uint32_t *first_use = tracer->first_use = NEW(tracer->analysis->arena, uint32_t, values->all.count),
             count = 0;
    struct Use *uses = tracer->uses =
        NEW_RAW(tracer->analysis->arena, struct Use, values->reads.count + values->all.count);
    for (const Read *read = values->reads.items, *end = read + values->reads.count; read < end; read++) {
        uses[++count] = (struct Use){read->instruction, first_use[read->value]};
        first_use[read->value] = count;
    }
    for (ValueId id = values->first_result[0], end = values->first_phi[0]; id < end; id++) {
        const Value *value = &values->all.items[id];
        ValueId kept = value->kind == VALUE_MERGE ? value->previous : 0;
        uses[++count] = (struct Use){value->site, first_use[kept]};
        first_use[kept] = count;
    }
}

void pointers_build(const Analysis *analysis, Pointers *pointers) {
    const Arch *arch = analysis->kernel->arch;
    const Instructions *code = &analysis->kernel->code;
    *pointers =
        (Pointers){NEW(analysis->arena, Pointer, analysis->values.all.count), ranges_begin(analysis), -1};
    Tracer tracer = {analysis,
                     pointers,
                     bank_word(0, arch->stack_constant),
                     bank_word(0, local_window_constant(arch)),
                     true,
                     false,
                     NEW(analysis->arena, bool, analysis->values.all.count),
                     .is_involved = NEW_RAW(analysis->arena, bool, code->count)};
    for (size_t index = 0; index < code->count; index++)
        tracer.is_involved[index] = analysis->needed[index] &&
                                    memo_of(analysis->kernel, (int32_t)index)->reads_bank &&
                                    count_top_operands(&tracer, &code->items[index]);
    link_uses(&tracer);
    while (tracer.changed && pointers->escape < 0) {
        tracer.changed = false;
        for (size_t i = 0; i < analysis->cfg.order.count && pointers->escape < 0; i++)
            pointers->escape = trace_block(&tracer, analysis->cfg.order.items[i]);
    }
    for (size_t i = 0; i < analysis->cfg.order.count && pointers->escape < 0; i++)
        pointers->escape = find_escape(&tracer, analysis->cfg.order.items[i]);
}

bool pointer_of_access(Pointers *pointers, int32_t index, unsigned operand, Range *offset) {
    const Values *values = &pointers->numbers.analysis->values;
    const Operand *address = &values->kernel->code.items[index].operands[operand];
    unsigned found = 0;
    *offset = range_exactly((int32_t)address->value);
    EACH_READ (read, values, index) {
        if (read->operand != operand ||
            (!is_register(read->location) && read->location != LOCATION_UNIFORM + address->ureg))
            continue;
        Pointer pointer = pointers->of_value[read->value];
        if (pointer.is_pointer && (!pointer.is_placed || pointer.is_generic))
            return false;
        found += pointer.is_pointer;
        *offset = range_add(*offset, pointer.is_pointer ? pointer.offset
                                                        : range_of_value(&pointers->numbers, read->value));
    }
    return found == 1 && !address->suffixes[0];
}
