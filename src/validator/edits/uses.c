#include "validator/edits/uses.h"

#include "program/transfer.h"
#include "validator/edits/diff.h"

static bool ranges_hold(const LocationRange *ranges, unsigned count, Location location) {
    for (unsigned i = 0; i < count; i++)
        if ((unsigned)(location - ranges[i].first) < ranges[i].count)
            return true;
    return false;
}

static bool reads_location(const Instruction *instruction, Location location) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    return ranges_hold(accesses.reads, accesses.read_count, location);
}

bool writes_location(const Instruction *instruction, Location location) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    return ranges_hold(accesses.writes, accesses.write_count, location);
}

int32_t find_guard_source(const Kernel *kernel, int32_t index) {
    const Instruction *guarded = &kernel->code.items[index];
    Location guard =
        (guarded->form->uniform_guard ? LOCATION_UNIFORM_PREDICATE : LOCATION_PREDICATE) + guarded->guard;
    do
        index--;
    while (index >= 0 && !writes_location(&kernel->code.items[index], guard));
    return index;
}

bool accesses_memory(const Instruction *instruction) {
    return instruction->form && instruction->form->unit >= UNIT_LOAD &&
           instruction->form->unit <= UNIT_ATOMIC;
}

bool accesses_stack(const Instruction *instruction) {
    return instruction->opcode == OP_LDL || instruction->opcode == OP_STL;
}

bool accesses_shared_memory(const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    return opcode == OP_LDS || opcode == OP_STS || opcode == OP_ATOMS || opcode == OP_LDSM ||
           opcode == OP_STSM || opcode == OP_LDSLK || opcode == OP_STSCUL;
}

bool accesses_global_memory(const Instruction *instruction) {
    return accesses_memory(instruction) && !accesses_stack(instruction) &&
           !accesses_shared_memory(instruction);
}

bool has_modifier_word(const Instruction *instruction, const char *word) {
    size_t length = strlen(word);
    for (unsigned i = 0; i < instruction->modifier_count; i++) {
        const char *name = modifier_name(instruction->modifiers[i]);
        if (!strncmp(name, word, length) && (!name[length] || name[length] == '.'))
            return true;
    }
    return false;
}

bool is_read_only_load(const Arch *arch, const Instruction *instruction) {
    bool kepler_texture_load = arch->family == FAMILY_KEPLER && instruction->opcode == OP_LDG;
    return kepler_texture_load ||
           (accesses_global_memory(instruction) &&
            (has_modifier_word(instruction, "CONSTANT") || has_modifier(instruction, MOD_CI)));
}

unsigned access_size(const Instruction *instruction) {
    if (has_modifier(instruction, MOD_U8) || has_modifier(instruction, MOD_S8))
        return 1;
    if (has_modifier(instruction, MOD_U16) || has_modifier(instruction, MOD_S16))
        return 2;
    unsigned registers = 1;
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == OPERAND_REGISTER)
            registers = MAX(registers, instruction->operands[i].width);
    return 4 * registers;
}

bool calls_other_section(const Instruction *instruction) {
    return is_call(instruction) && transfer_of(instruction) == TRANSFER_EXTERNAL_CALL;
}

// The register that a comparison tests for equality, or LOCATION_COUNT.
static Location tested_for_equality(const Instruction *instruction) {
    if ((instruction->opcode != OP_ISETP && instruction->opcode != OP_UISETP) ||
        (!has_modifier(instruction, MOD_EQ) && !has_modifier(instruction, MOD_NE)))
        return LOCATION_COUNT;
    const Operand *tested = data_source(instruction, 0);
    if (!tested || tested->reg == RZ)
        return LOCATION_COUNT;
    return (tested->kind == OPERAND_UNIFORM ? LOCATION_UNIFORM : LOCATION_REGISTER) + tested->reg;
}

bool *find_choices(Arena *arena, const Kernel *kernel) {
    bool *in_choice = NEW(arena, bool, kernel->code.count);
    int32_t *last_test = new_unmatched(arena, LOCATION_COUNT); // of each register's present value
    for (size_t i = 0; i < kernel->code.count; i++) {
        Location tested = tested_for_equality(&kernel->code.items[i]);
        if (tested < LOCATION_COUNT && last_test[tested] != UNMATCHED)
            in_choice[i] = in_choice[last_test[tested]] = true;
        if (tested < LOCATION_COUNT)
            last_test[tested] = i;
        Accesses accesses;
        instruction_accesses(&kernel->code.items[i], &accesses);
        for (const LocationRange *range = accesses.writes; range < accesses.writes + accesses.write_count;
             range++)
            for (int location = range->first; location < MIN(range->first + range->count, LOCATION_COUNT);
                 location++)
                last_test[location] = UNMATCHED;
    }
    return in_choice;
}

static bool brings_in_block_data(const Instruction *instruction) {
    const Operand *name = find_operand_of_kind(instruction, OPERAND_NAME);
    bool is_thread_index =
        name && (name->value == MOD_SR_TID_X || name->value == MOD_SR_TID_Y || name->value == MOD_SR_TID_Z);
    return !is_pure(instruction) && !is_thread_index;
}

// In code order, and twice, so that what a loop carries round is seen.
bool *find_block_dependent(Arena *arena, const Kernel *kernel) {
    bool *dependent = NEW(arena, bool, kernel->code.count), varies[LOCATION_COUNT] = {0};
    for (size_t turn = 0; turn < 2 * kernel->code.count; turn++) {
        size_t i = turn % kernel->code.count;
        const Instruction *instruction = &kernel->code.items[i];
        Accesses accesses;
        instruction_accesses(instruction, &accesses);
        dependent[i] |= brings_in_block_data(instruction);
        for (int location = 0; location < LOCATION_COUNT; location++)
            dependent[i] |= varies[location] && ranges_hold(accesses.reads, accesses.read_count, location);
        for (int location = 0; location < LOCATION_COUNT; location++)
            if (ranges_hold(accesses.writes, accesses.write_count, location))
                varies[location] = dependent[i] || (varies[location] && is_guarded(instruction));
    }
    return dependent;
}

static bool has_no_effect(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t index, unsigned depth);

// Reads by instructions that have no effect are looked through, in chains of up to `depth`.
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
static bool is_used_from(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t start, Location location,
                         unsigned depth) {
    bool *seen = NEW(arena, bool, cfg->blocks.count);
    Indices work = {0};
    VEC_PUSH(arena, &work, start);
    while (work.count) {
        int32_t index = work.items[--work.count];
        Block *block = &cfg->blocks.items[cfg->block_of[index]];
        bool overwritten = false;
        for (; index < block->end && !overwritten; index++) {
            const Instruction *instruction = &kernel->code.items[index];
            if (leaves_section(kernel, index) ||
                (reads_location(instruction, location) &&
                 !(depth && has_no_effect(arena, kernel, cfg, index, depth - 1))))
                return true;
            overwritten = !is_guarded(instruction) && writes_location(instruction, location);
        }
        VEC_EACH (successor, &block->successors)
            if (!overwritten && !seen[*successor]) {
                seen[*successor] = true;
                VEC_PUSH(arena, &work, cfg->blocks.items[*successor].first);
            }
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
static bool has_no_effect(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t index, unsigned depth) {
    const Instruction *instruction = &kernel->code.items[index];
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    bool unused = is_pure(instruction) && !ends_block(instruction) && index + 1 < (int32_t)kernel->code.count;
    for (const LocationRange *range = accesses.writes; range < accesses.writes + accesses.write_count;
         range++)
        for (unsigned i = 0; unused && i < range->count; i++)
            unused = !is_used_from(arena, kernel, cfg, index + 1, range->first + i, depth);
    return unused;
}

bool is_live_from(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t start, Location location) {
    return is_used_from(arena, kernel, cfg, start, location, 0);
}

bool is_dead(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t index) {
    enum { LONGEST_CHAIN = 2 };
    ArenaMark mark = arena_mark(arena);
    bool dead = cfg->blocks.count && has_no_effect(arena, kernel, cfg, index, LONGEST_CHAIN);
    arena_rewind(arena, mark);
    return dead;
}
