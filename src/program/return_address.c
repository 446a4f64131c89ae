// From sm_70 a return address is an ordinary immediate. It is told from a constant by its value, by its
// place just before the call, and by being the only such candidate. A subroutine with one caller may
// instead load it just before it returns.
#include "decoder/section.h"
#include "program/addresses.h"
#include "program/transfer.h"

enum { SEARCH_DISTANCE = 1024 };

static bool loads_offset(const Lifting *lifting, int32_t index, uint32_t offset) {
    const Instruction *instruction = &lifting->kernel->code.items[index];
    const Operand *immediate = moved_immediate(instruction);
    return immediate && immediate->value == offset && !(instruction->marks & INSTRUCTION_RELOCATED);
}

static void pin(Instruction *instruction, unsigned further_marks) {
    instruction->marks |= INSTRUCTION_PINNED | INSTRUCTION_RELOCATED | further_marks;
}

// The first instruction that surely runs before the call, with no other call between.
static int32_t sequence_start(const Lifting *lifting, int32_t call) {
    const Instruction *code = lifting->kernel->code.items;
    int32_t start = call;
    while (start > 0 && call - start < SEARCH_DISTANCE && !lifting->labelled[start] &&
           !is_call(&code[start - 1]))
        start--;
    return start;
}

typedef struct {
    unsigned count;
    Instruction *found;
} Candidates;

static Candidates find_loads(const Lifting *lifting, int32_t call, uint32_t offset, bool live_at_call) {
    Instruction *code = lifting->kernel->code.items;
    Candidates candidates = {0};
    for (int32_t i = sequence_start(lifting, call); i < call; i++)
        if (loads_offset(lifting, i, offset) &&
            (!live_at_call || straight_line_definition(lifting, call, &code[i].operands[0]) == i))
            candidates = (Candidates){candidates.count + 1, &code[i]};
    return candidates;
}

static bool starts_subroutine(const Kernel *kernel, const Instruction *call) {
    uint32_t address = call->operands[address_operand(call)].value;
    VEC_EACH (subroutine, &kernel->function->subroutines)
        if (subroutine->offset == address)
            return true;
    return address == 0;
}

// Symbols name only the subroutines of a kernel's last version. Those of the others show by a return before
// the first symbol, as a kernel's own code has none.
static bool has_unnamed_subroutines(const Lifting *lifting) {
    const CubinFunction *function = lifting->kernel->function;
    if (!function->subroutines.count)
        return true;
    VEC_EACH (index, &lifting->flow)
        if (lifting->kernel->code.items[*index].opcode == OP_RET)
            return function->is_kernel &&
                   lifting->kernel->code.items[*index].origin < function->subroutines.items[0].offset;
    return false;
}

typedef struct {
    bool any, some_are_unnamed;
    bool through[RZ + 1]; // by register
    bool *fixed_to;       // by instruction: some return loads the address after it
} Returns;

static bool lift_return(Lifting *lifting, int32_t index, Returns *returns) {
    Instruction *code = lifting->kernel->code.items;
    const Operand *address = address_register(&code[index]);
    if (!address)
        return true;
    returns->any = returns->through[address->reg] = true;
    int32_t source = address_source(lifting, index);
    const Operand *immediate = source < 0 ? NULL : moved_immediate(&code[source]);
    if (!immediate || code[source].target != NO_TARGET)
        return true;
    if (!lift_label(lifting, &code[source], immediate->value))
        return false;
    int32_t call = code[source].target - 1;
    if (call < 0 || code[call].opcode != OP_CALL)
        return refuse_instruction(&code[index], "goes to an address that follows no call", lifting->error);
    pin(&code[source], 0);
    return returns->fixed_to[call] = true;
}

// A move that was not taken for a return address, and could still be one.
static bool is_doubtful(const Lifting *lifting, int32_t index, const Returns *returns) {
    const Kernel *kernel = lifting->kernel;
    const Instruction *instruction = &kernel->code.items[index];
    const Operand *immediate = moved_immediate(instruction);
    if (!immediate || instruction->marks & INSTRUCTION_RELOCATED)
        return false;
    int32_t call = section_index_at(kernel->arch, &kernel->code, immediate->value) - 1;
    return call >= 0 && kernel->code.items[call].opcode == OP_CALL &&
           (returns->fixed_to[call] || returns->through[instruction->operands[0].reg]);
}

static bool lift_relative_call(Lifting *lifting, int32_t index, const Returns *returns) {
    const Kernel *kernel = lifting->kernel;
    const Instruction *call = &kernel->code.items[index];
    uint32_t return_offset = call->origin + kernel->arch->word_bytes;
    Candidates loads = find_loads(lifting, index, return_offset, true);
    bool named = starts_subroutine(kernel, call);
    if (!loads.count && returns->fixed_to[index])
        return true;
    if (!returns->any || (!named && !loads.count))
        return true; // a plain jump
    if (loads.count != 1 || (!named && !returns->some_are_unnamed))
        return refuse_instruction(call, "has a return address that cannot be found", lifting->error);
    pin(loads.found, 0);
    return lift_label(lifting, loads.found, return_offset);
}

// LEPC without a target gives its own address. Two moves supply its offset and the one to return to.
static bool lift_program_counter(Lifting *lifting, int32_t index) {
    const Instructions *code = &lifting->kernel->code;
    Instruction *lepc = &code->items[index];
    int32_t call = index;
    while (call + 1 < (int32_t)code->count && call - index < SEARCH_DISTANCE && !is_call(&code->items[call]))
        call++;
    uint32_t return_offset = code->items[call].origin + lifting->kernel->arch->word_bytes;
    Candidates own = find_loads(lifting, call, lepc->origin, false);
    Candidates back = find_loads(lifting, call, return_offset, false);
    if (transfer_of(&code->items[call]) != TRANSFER_EXTERNAL_CALL || own.count != 1 || back.count != 1)
        return refuse_instruction(lepc, "is not part of a call", lifting->error);
    lepc->marks |= INSTRUCTION_PINNED;
    pin(own.found, INSTRUCTION_HOLDS_LEPC);
    pin(back.found, 0);
    return lift_label(lifting, back.found, return_offset);
}

static bool lift_calls(Lifting *lifting, const Returns *returns) {
    const Instructions *code = &lifting->kernel->code;
    VEC_EACH (index, &lifting->flow) {
        int32_t i = *index;
        Instruction *instruction = &code->items[i];
        bool lifted = true;
        if (instruction->opcode == OP_CALL && transfer_of(instruction) == TRANSFER_CALL)
            lifted = lift_relative_call(lifting, i, returns);
        else if (instruction->opcode == OP_LEPC && instruction->target == NO_TARGET)
            lifted = lift_program_counter(lifting, i);
        else if (instruction->opcode == OP_LEPC)
            pin(instruction, 0);
        if (!lifted)
            return false;
    }
    return true;
}

bool lift_return_addresses(Lifting *lifting) {
    const Instructions *code = &lifting->kernel->code;
    int32_t count = (int32_t)code->count, first_callee = count;
    Returns returns = {.some_are_unnamed = has_unnamed_subroutines(lifting),
                       .fixed_to = NEW(lifting->arena, bool, count)};
    VEC_EACH (index, &lifting->flow)
        if (code->items[*index].opcode == OP_RET && !lift_return(lifting, *index, &returns))
            return false;
    if (!lift_calls(lifting, &returns))
        return false;
    if (!returns.any || lifting->for_reading)
        return true;
    VEC_EACH (instruction, code)
        if (holds_return_address(instruction) && instruction->target > 0) {
            const Instruction *call = &code->items[instruction->target - 1];
            first_callee = call->target == NO_TARGET ? first_callee : MIN(first_callee, call->target);
        }
    for (int32_t i = first_callee; i < count; i++)
        if (is_doubtful(lifting, i, &returns))
            return refuse_instruction(&code->items[i], "may load a return address or a constant",
                                      lifting->error);
    return true;
}
