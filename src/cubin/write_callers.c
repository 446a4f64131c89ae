// After the device link a kernel's register count and stack size cover the functions that it calls.
#include "cubin/writer.h"

enum { MAX_CALL_DEPTH = 256 };

// The most that a function and its callees need.
typedef struct {
    uint64_t old_stack, new_stack;
    uint32_t registers;
    enum { UNVISITED, UNKNOWN, KNOWN } state; // recursion leaves it unknown
} Need;

static const CubinSymbol *callee_of(const Cubin *cubin, const Relocation *relocation) {
    const CubinSymbol *symbol = &cubin->symbols.items[relocation->symbol];
    bool is_return_address = relocation->into_own_code && relocation->addend;
    return symbol->kind == SYMBOL_CODE && !is_return_address ? symbol : NULL;
}

static bool uses_function_pointers(const Cubin *cubin) {
    VEC_EACH (data, &cubin->data)
        VEC_EACH (relocation, &data->relocations)
            if (callee_of(cubin, relocation))
                return true;
    VEC_EACH (function, &cubin->functions)
        VEC_EACH (relocation, &function->relocations)
            if (callee_of(cubin, relocation) && relocation->part != ADDRESS_WHOLE)
                return true;
    return false;
}

static const Need *find_need(const Writer *writer, Need *needs, size_t index, int depth) {
    const CubinFunction *function = &writer->cubin->functions.items[index];
    if (needs[index].state != UNVISITED || depth > MAX_CALL_DEPTH)
        return &needs[index];
    needs[index].state = UNKNOWN;
    Need need = {.registers = writer->resources[index].registers, .state = KNOWN};
    VEC_EACH (relocation, &function->relocations) {
        const CubinSymbol *callee = callee_of(writer->cubin, relocation);
        if (!callee)
            continue;
        const Need *called = find_need(writer, needs, callee->owner, depth + 1);
        if (called->state != KNOWN)
            return &needs[index];
        need.old_stack = MAX(need.old_stack, called->old_stack);
        need.new_stack = MAX(need.new_stack, called->new_stack);
        need.registers = MAX(need.registers, called->registers);
    }
    need.old_stack += function->resources.frame_bytes;
    need.new_stack += writer->resources[index].frame_bytes;
    needs[index] = need;
    return &needs[index];
}

static bool calls_out(const Cubin *cubin, size_t index) {
    VEC_EACH (relocation, &cubin->functions.items[index].relocations) {
        const CubinSymbol *symbol = &cubin->symbols.items[relocation->symbol];
        if (symbol->kind == SYMBOL_CODE && !relocation->into_own_code)
            return true;
    }
    return false;
}

static uint32_t grown_stack(uint32_t stack, uint64_t growth) {
    return MIN(stack + growth, UINT32_MAX);
}

static uint32_t frame_growth(const Resources *old, const Resources *new) {
    return new->frame_bytes - MIN(old->frame_bytes, new->frame_bytes);
}

static Resources own_resources(const Writer *writer, size_t index) {
    const Resources *old = &writer->cubin->functions.items[index].resources;
    if (!writer->updates[index].code.size)
        return *old;
    Resources new = writer->updates[index].resources;
    if (frame_growth(old, &new) || old->stack_bytes == UINT32_MAX)
        new.stack_bytes = MAX(new.stack_bytes, grown_stack(old->stack_bytes, frame_growth(old, &new)));
    new.stack_bytes = MAX(new.stack_bytes, new.frame_bytes);
    if (writer->cubin->elf->functions[index].calls_driver) // whose needs are in the old count only
        new.registers = MAX(new.registers, old->registers);
    return new;
}

void settle_resources(Writer *writer) {
    const Cubin *cubin = writer->cubin;
    size_t count = cubin->functions.count;
    writer->resources = NEW_RAW(writer->arena, Resources, count);
    uint64_t callee_growth = 0;
    uint32_t grown_registers = 0;
    bool has_callees = false;
    for (size_t index = 0; index < count; index++) {
        const CubinFunction *function = &cubin->functions.items[index];
        const Resources *new = &writer->resources[index];
        writer->resources[index] = own_resources(writer, index);
        if (function->is_kernel)
            continue;
        has_callees = true;
        callee_growth += frame_growth(&function->resources, new);
        if (new->registers > function->resources.registers)
            grown_registers = MAX(grown_registers, new->registers);
    }
    if (!has_callees)
        return;
    bool pointers = uses_function_pointers(cubin);
    Need *needs = NEW(writer->arena, Need, count);
    for (size_t index = 0; index < count; index++) {
        const CubinFunction *function = &cubin->functions.items[index];
        if (!function->is_kernel || !(pointers || calls_out(cubin, index)))
            continue;
        Resources *new = &writer->resources[index];
        const Need *need = find_need(writer, needs, index, 0);
        if (!pointers && need->state == KNOWN && need->old_stack == function->resources.stack_bytes) {
            new->stack_bytes = grown_stack(0, need->new_stack);
            new->registers = need->registers;
        } else { // any function may be called
            new->stack_bytes =
                grown_stack(MAX(new->stack_bytes, function->resources.stack_bytes), callee_growth);
            new->registers = MAX(MAX(new->registers, function->resources.registers), grown_registers);
        }
    }
}
