#include "validator/emulator/module.h"

#include "decoder/section.h"
#include "validator/emulator/machine.h"

// Function n lies at (n + 1) << FUNCTION_SHIFT, whatever its size, and external symbols lie below them all.
enum { FUNCTION_SHIFT = 24, EXTERNAL_STRIDE = 16, STACK_REGISTER = 1, RELOCATION_GENERIC = 4 };

Emulator *emulator_open(Arena *arena, const Cubin *cubin) {
    Emulator *emulator = NEW(arena, Emulator, 1);
    *emulator = (Emulator){.arena = arena,
                           .scratch = arena_child(arena),
                           .cubin = cubin,
                           .arch = arch_find(cubin->sm),
                           .code = NEW(arena, Code *, cubin->functions.count),
                           .data = NEW(arena, Bytes, cubin->data.count),
                           .semantics = NEW(arena, const Semantics *, OP_COUNT_OF_NAMES)};
    return emulator;
}

static uint64_t function_address(size_t index) {
    return (uint64_t)(index + 1) << FUNCTION_SHIFT;
}

// The user's constants have an address in global memory too, for generic pointers and for the host.
static bool has_address(const CubinData *data) {
    return data->space == DATA_GLOBAL || (data->space == DATA_CONSTANT && data->bank == USER_BANK);
}

// Each such section has 4 GB, in the order of the file.
static uint64_t section_address(const Cubin *cubin, size_t index) {
    uint64_t earlier = 0;
    for (size_t i = 0; i < index; i++)
        earlier += has_address(&cubin->data.items[i]);
    return MODULE_AREA(earlier);
}

static uint64_t relocation_address(const Cubin *cubin, const Code *code, const Relocation *relocation) {
    if (code && relocation->into_own_code)
        return code->address + relocation->addend;
    if (relocation->symbol >= cubin->symbols.count)
        return 0;
    const CubinSymbol *symbol = &cubin->symbols.items[relocation->symbol];
    uint64_t offset = symbol->offset + relocation->addend;
    if (symbol->kind == SYMBOL_CODE)
        return function_address(symbol->owner) + offset;
    if (symbol->kind != SYMBOL_DATA)
        return (uint64_t)relocation->symbol * EXTERNAL_STRIDE;
    const CubinData *data = &cubin->data.items[symbol->owner];
    bool global = data->space == DATA_GLOBAL || (has_address(data) && relocation->type == RELOCATION_GENERIC);
    return global ? section_address(cubin, symbol->owner) + offset : offset;
}

static Bytes relocated_data(Emulator *emulator, size_t index) {
    const CubinData *data = &emulator->cubin->data.items[index];
    if (!data->relocations.count || !data->initial.size)
        return data->initial;
    if (!emulator->data[index].size) {
        uint8_t *bytes = arena_copy(emulator->arena, data->initial.data, data->initial.size);
        VEC_EACH (relocation, &data->relocations) {
            size_t size = relocation->part == ADDRESS_WHOLE ? 8 : 4;
            if (relocation->part <= ADDRESS_LOW && bytes_hold(data->initial, relocation->offset, size))
                store_bytes(bytes + relocation->offset, size,
                            relocation_address(emulator->cubin, NULL, relocation));
        }
        emulator->data[index] = (Bytes){bytes, data->initial.size};
    }
    return emulator->data[index];
}

static void fill_variables(void *context, uint64_t address, uint8_t page[static MEMORY_PAGE_BYTES]) {
    Emulator *emulator = context;
    uint64_t section = (address - MODULE_ADDRESSES) >> 32, offset = (uint32_t)address;
    memset(page, 0, MEMORY_PAGE_BYTES);
    for (size_t i = 0; i < emulator->cubin->data.count; i++)
        if (has_address(&emulator->cubin->data.items[i]) && !section--) {
            Bytes initial = relocated_data(emulator, i);
            if (offset < initial.size)
                memcpy(page, initial.data + offset, MIN(initial.size - offset, (size_t)MEMORY_PAGE_BYTES));
            return;
        }
}

void module_attach(Emulator *emulator, DeviceMemory *memory) {
    memory_set_module_fill(memory, fill_variables, emulator);
}

bool emulator_variable(Emulator *emulator, DeviceMemory *memory, const char *name, uint64_t *address,
                       uint64_t *size) {
    const Cubin *cubin = emulator->cubin;
    VEC_EACH (symbol, &cubin->symbols) {
        if (symbol->kind != SYMBOL_DATA || !symbol->is_object || strcmp(symbol->name, name) != 0 ||
            !has_address(&cubin->data.items[symbol->owner]))
            continue;
        module_attach(emulator, memory);
        emulator->host_sets_constants |= cubin->data.items[symbol->owner].space == DATA_CONSTANT;
        *address = section_address(cubin, symbol->owner) + symbol->offset;
        *size = symbol->size;
        return true;
    }
    return false;
}

static void load_banks(Emulator *emulator, Code *code) {
    memcpy(code->banks, code->function->constant_banks, sizeof code->banks);
    for (size_t i = 0; i < emulator->cubin->data.count; i++) {
        const CubinData *data = &emulator->cubin->data.items[i];
        if (data->space == DATA_CONSTANT && data->bank == USER_BANK)
            code->user_bank = (MemoryRange){section_address(emulator->cubin, i), data->size};
        if (data->space == DATA_CONSTANT && data->bank < CONSTANT_BANKS &&
            data->initial.data == code->banks[data->bank].data)
            code->banks[data->bank] = relocated_data(emulator, i);
    }
}

// A plain kernel sets its stack pointer and subtracts its frame. Any more than that is a callee or alloca.
static bool stack_may_grow(const Cubin *cubin, const Code *code) {
    VEC_EACH (relocation, &code->function->relocations)
        if (!relocation->into_own_code && relocation->symbol < cubin->symbols.count &&
            cubin->symbols.items[relocation->symbol].kind == SYMBOL_CODE)
            return true;
    unsigned changes = 0;
    VEC_EACH (instruction, &code->instructions) {
        const Operand *first = &instruction->operands[0];
        changes += instruction->operand_count && first->kind == OPERAND_REGISTER &&
                   first->reg == STACK_REGISTER && first->flags & OPERAND_WRITTEN;
    }
    const Resources *resources = &code->function->resources;
    return changes > 1U + (resources->frame_bytes || resources->stack_bytes);
}

static void run_past_end(Machine *m) {
    machine_fault(m, FAULT_CONTROL_FLOW, "control ran past the end of the code");
}

Code *module_code(Emulator *emulator, const CubinFunction *function) {
    static const Parts no_parts;
    static const Instruction nothing = {.guard = PT,
                                        .modifiers = no_parts.modifiers,
                                        .operands = no_parts.operands,
                                        .control = {.write_barrier = NO_BARRIER, .read_barrier = NO_BARRIER}};
    static const Step past_end = {.run = run_past_end, .instruction = &nothing};
    size_t index = function - emulator->cubin->functions.items;
    if (emulator->code[index])
        return emulator->code[index];
    Code *code = NEW(emulator->arena, Code, 1);
    code->function = function;
    code->address = function_address(index);
    decode_section(emulator->arena, emulator->arch, function->code, &code->instructions);
    code->sites = NEW(emulator->arena, Site, code->instructions.count + 1);
    for (size_t i = 0; i <= code->instructions.count; i++)
        code->sites[i].code = code;
    code->sites[code->instructions.count].step = &past_end;
    code->stack_may_grow = stack_may_grow(emulator->cubin, code);
    load_banks(emulator, code);
    return emulator->code[index] = code;
}

static const Relocation *find_relocation(const Relocations *relocations, uint32_t offset) {
    size_t low = 0, high = relocations->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (relocations->items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < relocations->count && relocations->items[low].offset == offset ? &relocations->items[low]
                                                                                : NULL;
}

// The operand that a relocation fills in: an address's offset, or else the first immediate or constant.
static Operand *relocated_operand(Step *step) {
    if (step->address_count)
        return &step->addresses[0];
    for (unsigned i = 0; i < step->input_count; i++)
        if (step->inputs[i].kind > OPERAND_BARRIER)
            return &step->inputs[i];
    return NULL;
}

const Step *module_prepare(Emulator *emulator, Site *site) {
    const Code *code = site->code;
    const Instruction *instruction = &code->instructions.items[site - code->sites];
    const Semantics **semantics = &emulator->semantics[instruction->opcode];
    if (!*semantics)
        *semantics = semantics_find(instruction->opcode);
    Step *step = NEW_RAW(emulator->arena, Step, 1);
    step_prepare(emulator->arch, instruction, *semantics, step);
    const Relocation *relocation = find_relocation(&code->function->relocations, instruction->origin);
    Operand *operand = relocation ? relocated_operand(step) : NULL;
    if (operand) {
        step->relocated = relocation_address(emulator->cubin, code, relocation);
        uint32_t part = (uint32_t)(step->relocated >> (relocation->part == ADDRESS_HIGH ? 32 : 0));
        operand->value = step->address_count ? operand->value + part : part;
    }
    return site->step = step;
}

Site *code_site(const Emulator *emulator, const Code *code, uint64_t offset) {
    int32_t index = section_index_at(emulator->arch, &code->instructions, offset);
    return index < 0 ? NULL : &code->sites[index];
}

Site *module_site(Emulator *emulator, uint64_t address) {
    uint64_t index = (address >> FUNCTION_SHIFT) - 1;
    if (index >= emulator->cubin->functions.count)
        return NULL;
    const Code *code = module_code(emulator, &emulator->cubin->functions.items[index]);
    return code_site(emulator, code, address - code->address);
}

uint32_t site_offset(const Site *site) {
    const Instructions *instructions = &site->code->instructions;
    size_t index = site - site->code->sites;
    return index < instructions->count ? instructions->items[index].origin : site->code->function->code.size;
}

const char *module_external(const Emulator *emulator, uint64_t address) {
    uint64_t index = address / EXTERNAL_STRIDE;
    if (!index || address % EXTERNAL_STRIDE || index >= emulator->cubin->symbols.count)
        return NULL;
    const CubinSymbol *symbol = &emulator->cubin->symbols.items[index];
    return symbol->kind == SYMBOL_UNDEFINED ? symbol->name : NULL;
}

ExecutionCount emulator_count(const Emulator *emulator, const CubinFunction *function, uint32_t offset) {
    const Code *code = emulator->code[function - emulator->cubin->functions.items];
    const Site *site = code ? code_site(emulator, code, offset) : NULL;
    return site ? site->count : (ExecutionCount){0};
}
