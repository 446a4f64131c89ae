#include "support/disturb.h"

#include "encoder/encode.h"
#include "isa/access.h"
#include "program/transfer.h"
#include "support/edit.h"

void strip_controls(Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code) {
        instruction->control = CONTROL_NONE;
        instruction->marks |= INSTRUCTION_EDITED;
    }
}

static void rename_result(Edit *edit, int32_t index, Random *random) {
    Instruction renamed = edit->kernel->code.items[index];
    uint32_t registers = edit->kernel->resources.registers, reserved = edit->kernel->arch->reserved_registers;
    Parts parts;
    Operand *result = own_parts(&renamed, &parts)->operands;
    if (result->kind != OPERAND_REGISTER || result->width != 1 || registers <= reserved)
        return;
    result->reg = random_below(random, registers - reserved);
    if (reselect_form(edit->kernel->arch, &parts, &renamed))
        edit_replace(edit, index, &renamed);
}

void edit_at_random(Arena *arena, Kernel *kernel, Random *random, unsigned rarity) {
    Edit edit = edit_begin(arena, kernel);
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        if (!(is_pure(instruction) || instruction->form->unit == UNIT_LOAD) || instruction->joins ||
            instruction->marks & INSTRUCTION_PINNED || random_below(random, rarity))
            continue;
        unsigned choice = random_below(random, 3);
        if (choice == 0)
            edit_delete(&edit, index);
        else if (choice == 1)
            edit_insert_after(&edit, index, instruction);
        else
            rename_result(&edit, index, random);
    }
    edit_commit(&edit);
}

static bool reads_result(const Instruction *reader, const Instruction *writer) {
    if (reader->guard == writer->guard && reader->guard_negated != writer->guard_negated)
        return false;
    Accesses first, second;
    instruction_accesses(writer, &first);
    instruction_accesses(reader, &second);
    for (const LocationRange *write = first.writes; write < first.writes + first.write_count; write++)
        for (const LocationRange *read = second.reads; read < second.reads + second.read_count; read++)
            if (write->first < read->first + read->count && read->first < write->first + write->count)
                return true;
    return false;
}

static bool raise_texture_count(Kernel *kernel, const Block *block, int32_t index) {
    Instruction *code = kernel->code.items;
    if (code[index].opcode != OP_TEXDEPBAR)
        return false;
    int32_t fetch = index - 1;
    for (uint32_t younger = 0; fetch >= block->first && code[fetch].opcode != OP_TEXDEPBAR; fetch--)
        if (code[fetch].form->unit == UNIT_TEXTURE && younger++ == code[index].operands[0].value)
            break;
    if (fetch < block->first || code[fetch].opcode == OP_TEXDEPBAR)
        return false;
    for (int32_t user = index + 1; user < block->end && code[user].opcode != OP_TEXDEPBAR; user++)
        if (reads_result(&code[user], &code[fetch]))
            return ++own_parts(&code[index], NEW(kernel->arena, Parts, 1))->operands[0].value;
    return false;
}

static bool drop_wait(Kernel *kernel, const Block *block, int32_t index) {
    Instruction *code = kernel->code.items;
    unsigned waits = code[index].control.wait_mask;
    if (__builtin_popcount(waits) != 1)
        return false;
    for (int32_t earlier = index - 1; earlier >= block->first; earlier--) {
        if (1U << code[earlier].control.write_barrier == waits) {
            if (!reads_result(&code[index], &code[earlier]))
                return false;
            code[index].control.wait_mask = 0;
            return true;
        }
        if (code[earlier].control.wait_mask || code[earlier].opcode == OP_DEPBAR)
            return false;
    }
    return false;
}

static bool shorten_stall(Kernel *kernel, const Block *block, int32_t index) {
    Instruction *instruction = &kernel->code.items[index], *next = instruction + 1;
    Control *control = &instruction->control;
    if (index + 1 == block->end || instruction->form->unit > UNIT_FMA || next->control.wait_mask ||
        !reads_result(next, instruction))
        return false;
    if (kernel->arch->family < FAMILY_MAXWELL) {
        // Kepler's delays are often padded, so only the bare 9 cycles of a register or 13 of a predicate
        // count.
        bool predicate = instruction->operands[0].kind == OPERAND_PREDICATE;
        return control->kepler == (predicate ? 0x2c : 0x28) && control->kepler--;
    }
    return control->stall > 1 && control->stall--;
}

bool plant_fault(Kernel *kernel, const Cfg *cfg, int32_t index, FaultKind kind) {
    const Block *block = &cfg->blocks.items[cfg->block_of[index]];
    if (!block->reachable)
        return false;
    if (kind == FAULT_STALL)
        return shorten_stall(kernel, block, index);
    return (kernel->arch->family < FAMILY_MAXWELL ? raise_texture_count : drop_wait)(kernel, block, index);
}
