#include "validator/edits/value_keys.h"

#include "base/random.h"
#include "isa/access.h"
#include "program/transfer.h"

uint64_t operation_key(const Instruction *instruction) {
    uint64_t key = hash_mix(instruction->opcode + 1);
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        key = hash_mix(key + instruction->modifiers[i]);
    return key;
}

// Of all but the guard and the registers' numbers.
static uint64_t form_key(const Instruction *instruction) {
    uint64_t key = operation_key(instruction);
    for (const Operand *operand = instruction->operands;
         operand < instruction->operands + instruction->operand_count; operand++)
        key = hash_mix(hash_mix(key + operand->value) + (operand->flags << 8 | operand->bank));
    return key;
}

static uint64_t value_key(const Instruction *instruction, const Accesses *accesses, const uint64_t *held) {
    uint64_t key = form_key(instruction);
    for (const LocationRange *read = accesses->reads; read < accesses->reads + accesses->read_count; read++)
        for (unsigned part = 0; part < read->count && read->operand != GUARD_OPERAND; part++)
            key = hash_mix(key + held[read->first + part]);
    return key;
}

// Turns `held` from the values at the end of a block into those at the start of the next. Unless control
// falls through or returns there, they are those of the first branch to it, which `arriving` keeps by block.
static void leave_block(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t number,
                        uint64_t **arriving, uint64_t held[LOCATION_COUNT]) {
    const Block *block = &cfg->blocks.items[number];
    bool goes_on = is_call(&kernel->code.items[block->end - 1]);
    VEC_EACH (successor, &block->successors) {
        goes_on |= *successor == number + 1;
        if (*successor > number + 1 && !arriving[*successor])
            arriving[*successor] =
                memcpy(NEW_RAW(arena, uint64_t, LOCATION_COUNT), held, LOCATION_COUNT * sizeof *held);
    }
    if (!goes_on && arriving[number + 1])
        memcpy(held, arriving[number + 1], LOCATION_COUNT * sizeof *held);
}

uint64_t *find_value_keys(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t first, int32_t end) {
    uint64_t *keys = NEW(arena, uint64_t, end), held[LOCATION_COUNT] = {0};
    uint64_t **arriving = NEW(arena, uint64_t *, cfg->blocks.count);
    for (int32_t index = first; index < end; index++) {
        if (cfg->blocks.count && index > first && cfg->block_of[index] != cfg->block_of[index - 1])
            leave_block(arena, kernel, cfg, cfg->block_of[index - 1], arriving, held);
        const Instruction *instruction = &kernel->code.items[index];
        Accesses accesses;
        instruction_accesses(instruction, &accesses);
        keys[index] = value_key(instruction, &accesses, held);
        const Operand *moved = moved_operand(instruction);
        bool is_copy = moved && moved->kind == OPERAND_REGISTER && moved->reg != RZ;
        uint64_t result = 0;
        for (const LocationRange *write = accesses.writes; write < accesses.writes + accesses.write_count;
             write++)
            for (unsigned part = 0; part < write->count; part++)
                held[write->first + part] = is_copy ? held[moved->reg] : hash_mix(keys[index] + result++);
    }
    return keys;
}

uint64_t *find_use_keys(Arena *arena, const Kernel *kernel, int32_t first, int32_t end) {
    uint64_t *keys = NEW(arena, uint64_t, end), readers[LOCATION_COUNT] = {0};
    for (int32_t index = end - 1; index >= first; index--) {
        const Instruction *instruction = &kernel->code.items[index];
        Accesses accesses;
        instruction_accesses(instruction, &accesses);
        keys[index] = form_key(instruction);
        for (const LocationRange *write = accesses.writes; write < accesses.writes + accesses.write_count;
             write++)
            for (Location location = write->first; location < write->first + write->count; location++) {
                keys[index] = hash_mix(keys[index] + readers[location]);
                readers[location] = 0;
            }
        for (const LocationRange *read = accesses.reads; read < accesses.reads + accesses.read_count; read++)
            for (Location location = read->first; location < read->first + read->count; location++)
                readers[location] += hash_mix(operation_key(instruction) + instruction->guard_negated);
    }
    return keys;
}
