#include "program/read.h"

#include "decoder/section.h"
#include "isa/access.h"
#include "isa/bundle.h"
#include "isa/effects.h"
#include "program/addresses.h"
#include "program/cfg.h"
#include "program/transfer.h"

enum { DEFINITION_DISTANCE = 4096, MAX_MOVES = 4 };

static int32_t index_at(const Lifting *lifting, uint64_t offset) {
    return section_index_at(lifting->kernel->arch, &lifting->kernel->code, offset);
}

bool lift_label(Lifting *lifting, Instruction *instruction, uint64_t offset) {
    instruction->target = index_at(lifting, offset);
    if (instruction->target < 0)
        return refuse_instruction(instruction, "points outside the code", lifting->error);
    lifting->labelled[instruction->target] = true;
    return true;
}

int32_t straight_line_definition(const Lifting *lifting, int32_t index, const Operand *use) {
    Location location = (use->kind == OPERAND_UNIFORM ? LOCATION_UNIFORM : LOCATION_REGISTER) + use->reg;
    int32_t first_branch = index;
    for (int32_t i = index - 1; i >= 0 && index - i < DEFINITION_DISTANCE; i--) {
        if (lifting->labelled[i + 1]) {
            if (!lifting->sources || lifting->sources[i + 1].last >= index)
                break;
            first_branch = MIN(first_branch, lifting->sources[i + 1].first);
        }
        const Instruction *instruction = &lifting->kernel->code.items[i];
        if (is_call(instruction))
            break;
        Accesses accesses;
        instruction_accesses(instruction, &accesses);
        for (const LocationRange *write = accesses.writes; write < accesses.writes + accesses.write_count;
             write++)
            if (location >= write->first && location < write->first + write->count)
                return i < first_branch ? i : -1;
    }
    return -1;
}

int32_t address_source(const Lifting *lifting, int32_t index) {
    const Operand *use = address_register(&lifting->kernel->code.items[index]);
    for (int moves = 0; use && moves < MAX_MOVES; moves++) {
        index = straight_line_definition(lifting, index, use);
        if (index < 0 || is_guarded(&lifting->kernel->code.items[index]))
            return index;
        use = moved_operand(&lifting->kernel->code.items[index]);
        if (!use || (use->kind != OPERAND_REGISTER && use->kind != OPERAND_UNIFORM))
            return index;
    }
    return -1;
}

static bool apply_relocation(Lifting *lifting, const CodeRelocation *relocation) {
    Instruction *code = lifting->kernel->code.items;
    int32_t index = index_at(lifting, relocation->offset & -lifting->kernel->arch->word_bytes);
    if (index < 0)
        return FAIL(lifting->error, SASSFIX_UNSUPPORTED, "a relocation at 0x%x is outside the code",
                    relocation->offset);
    code[index].marks |= INSTRUCTION_PINNED | INSTRUCTION_RELOCATED;
    if (!relocation->into_own_code || !relocation->addend)
        return true;
    int32_t place = index_at(lifting, (uint64_t)relocation->addend);
    if (place <= 0 || !is_call(&code[place - 1]) || ends_block(&code[index]))
        return refuse_instruction(&code[index], "takes an address inside the code", lifting->error);
    return true;
}

static bool mark_described_instructions(Lifting *lifting) {
    const CubinFunction *function = lifting->kernel->function;
    VEC_EACH (offset, &function->pinned) {
        int32_t index = index_at(lifting, *offset);
        if (index < 0)
            return FAIL(lifting->error, SASSFIX_UNSUPPORTED,
                        "an attribute names 0x%x, which is no instruction", *offset);
        lifting->kernel->code.items[index].marks |= INSTRUCTION_PINNED;
    }
    VEC_EACH (relocation, &function->relocations)
        if (!apply_relocation(lifting, relocation))
            return false;
    return true;
}

// Before sm_70 an indirect call is a BRX, after a PRET that names the next instruction.
static bool mark_indirect_call(Lifting *lifting, Instruction *instruction) {
    instruction->marks |= INSTRUCTION_INDIRECT_CALL;
    if (instruction->opcode != OP_PRET)
        return true;
    int32_t after = index_at(lifting, instruction->operands[address_operand(instruction)].value);
    if (after <= 0 || lifting->kernel->code.items[after - 1].opcode != OP_BRX)
        return false;
    lifting->kernel->code.items[after - 1].marks |= INSTRUCTION_INDIRECT_CALL;
    return true;
}

static bool lift_target(Lifting *lifting, Instruction *instruction) {
    Transfer transfer = transfer_of(instruction);
    if (instruction->marks & INSTRUCTION_INDIRECT_CALL)
        return true;
    if (instruction->opcode == OP_PRET || (transfer == TRANSFER_CALL && address_register(instruction)))
        return (lifting->for_reading && mark_indirect_call(lifting, instruction)) ||
               refuse_instruction(instruction, "makes an indirect call", lifting->error);
    int operand = address_operand(instruction);
    bool has_target = operand >= 0 && instruction->operands[operand].kind == OPERAND_TARGET;
    if (transfer == TRANSFER_UNFOLLOWED || (transfer == TRANSFER_CALL && !has_target))
        return refuse_instruction(instruction, "transfers control in a way that is not followed",
                                  lifting->error);
    if ((!has_target && transfer != TRANSFER_TABLE) || instruction->marks & INSTRUCTION_RELOCATED)
        return true;
    uint32_t address = has_target ? instruction->operands[operand].value
                                  : instruction->origin + lifting->kernel->arch->word_bytes;
    if (transfer != TRANSFER_TABLE && transfer != TRANSFER_RETURN)
        return lift_label(lifting, instruction, address);
    // These add a register to the start of the section, which needs no label.
    return !address ||
           refuse_instruction(instruction, "does not count from the section's start", lifting->error);
}

// The hardware runs the instructions up to the target as one operation.
static void pin_collective_regions(const Lifting *lifting) {
    Instruction *code = lifting->kernel->code.items;
    int32_t next = 0;
    VEC_EACH (index, &lifting->flow)
        for (next = MAX(next, *index); code[*index].opcode == OP_WARPSYNC && next < code[*index].target;
             next++)
            code[next].marks |= INSTRUCTION_PINNED;
}

static bool is_plain(const Lifting *lifting, size_t index, Opcode opcode) {
    const Instruction *instruction = &lifting->kernel->code.items[index];
    return instruction->opcode == opcode && !instruction->marks && !instruction->joins &&
           !is_conditional(instruction);
}

static bool is_referenced(const Kernel *kernel, int32_t first) {
    for (int32_t i = 0; i < first; i++)
        if (kernel->code.items[i].target >= first)
            return true;
    VEC_EACH (table, &kernel->jump_tables)
        VEC_EACH (target, &table->targets)
            if (*target >= first)
                return true;
    return false;
}

static size_t count_without_padding(const Lifting *lifting) {
    const Kernel *kernel = lifting->kernel;
    size_t count = kernel->code.count;
    while (count > 1 && is_plain(lifting, count - 1, OP_NOP) && !lifting->labelled[count - 1])
        count--;
    int32_t last = (int32_t)count - 1;
    if (last > 0 && is_plain(lifting, count - 1, OP_BRA) && kernel->code.items[last].target == last &&
        !is_referenced(kernel, last))
        count--;
    return count;
}

static bool drop_padding(Lifting *lifting) {
    Kernel *kernel = lifting->kernel;
    size_t count = count_without_padding(lifting);
    uint32_t end = kernel->code.items[count - 1].origin + kernel->arch->word_bytes;
    if (kernel->code.items[count - 1].origin != instruction_offset(kernel->arch, count - 1))
        return FAIL(lifting->error, SASSFIX_UNSUPPORTED, "some of its code has no control words");
    kernel->code.count = count;
    kernel->places.items = NEW_RAW(lifting->arena, Place, count + 1);
    kernel->places.count = kernel->places.capacity = count + 1;
    for (size_t i = 0; i < count; i++)
        kernel->places.items[i] = (Place){kernel->code.items[i].origin, (int32_t)i};
    kernel->places.items[count] = (Place){end, (int32_t)count};
    return true;
}

// Code that nothing seems to reach may be the target of an address that was not found.
static bool check_addresses_are_complete(Lifting *lifting) {
    const Kernel *kernel = lifting->kernel;
    VEC_EACH (subroutine, &kernel->function->subroutines) {
        int32_t entry = index_at(lifting, subroutine->offset);
        if (entry > 0 && !lifting->labelled[entry])
            return FAIL(lifting->error, SASSFIX_UNSUPPORTED,
                        "the subroutine at 0x%x is never called, so its address may be taken",
                        subroutine->offset);
    }
    if (!kernel->jump_tables.count)
        return true;
    Arena *scratch = arena_child(lifting->arena);
    Cfg cfg;
    bool complete = cfg_build(scratch, kernel, &cfg, lifting->error);
    VEC_EACH (block, &cfg.blocks) {
        const Instruction *first = &kernel->code.items[block->first];
        if (complete && !block->reachable && !lifting->labelled[block->first] && first->opcode != OP_NOP &&
            !ends_block(first))
            complete = refuse_instruction(first, "may be a target that a jump table hides", lifting->error);
    }
    arena_free(scratch);
    return complete;
}

static bool decode_function(Arena *arena, Kernel *kernel, Error *error) {
    const Arch *arch = kernel->arch;
    Bytes code = kernel->function->code;
    if (code.size / arch->word_bytes > MAX_KERNEL_INSTRUCTIONS)
        return FAIL(error, SASSFIX_TOO_LARGE, "it is longer than the limit of %d instructions",
                    MAX_KERNEL_INSTRUCTIONS);
    if (code.size % arch->word_bytes)
        return FAIL(error, SASSFIX_UNSUPPORTED, "its code ends inside an instruction");
    if (decode_section(arena, arch, code, &kernel->code))
        VEC_EACH (instruction, &kernel->code)
            if (!instruction->form)
                return FAIL(error, SASSFIX_UNSUPPORTED, "unknown instruction at 0x%x", instruction->origin);
    return kernel->code.count || FAIL(error, SASSFIX_UNSUPPORTED, "it has no code");
}

static bool lift(Lifting *lifting, const Arch *arch, const CubinFunction *function) {
    Kernel *kernel = lifting->kernel;
    *kernel = (Kernel){
        .arena = lifting->arena, .arch = arch, .function = function, .resources = function->resources};
    if (!decode_function(lifting->arena, kernel, lifting->error))
        return false;
    lifting->labelled = NEW(lifting->arena, bool, kernel->code.count);
    if (!mark_described_instructions(lifting))
        return false;
    VEC_EACH (instruction, &kernel->code) {
        if (!lifting->for_reading && has_unknown_effects(instruction))
            return refuse_instruction(instruction, "has effects that are not known", lifting->error);
        if (!may_transfer(instruction) && instruction->opcode != OP_LEPC)
            continue;
        VEC_PUSH(lifting->arena, &lifting->flow, (int32_t)(instruction - kernel->code.items));
        if (!lift_target(lifting, instruction))
            return false;
    }
    pin_collective_regions(lifting);
    return lift_jump_tables(lifting) && lift_return_addresses(lifting) && drop_padding(lifting);
}

bool kernel_read(Arena *arena, const Arch *arch, const CubinFunction *function, Kernel *kernel,
                 Error *error) {
    Lifting lifting = {.arena = arena, .kernel = kernel, .error = error};
    if (function->immovable)
        return FAIL(error, SASSFIX_UNSUPPORTED, "%s", function->immovable);
    return lift(&lifting, arch, function) && check_addresses_are_complete(&lifting);
}

bool kernel_read_for_analysis(Arena *arena, const Arch *arch, const CubinFunction *function, Kernel *kernel,
                              Error *error) {
    return lift(&(Lifting){.arena = arena, .kernel = kernel, .for_reading = true, .error = error}, arch,
                function);
}
