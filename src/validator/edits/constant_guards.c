#include "validator/edits/constant_guards.h"

#include "program/transfer.h"
#include "validator/edits/uses.h"
#include "validator/emulator/emulator.h"

enum { STEPS_PER_GUARD = 1024, MOST_READS = 8 };

typedef struct {
    const Kernel *kernel;
    const Cfg *cfg;
    WarpRegisters *registers;
    uint32_t *seen_by; // by block: the last query that has been through all of it
    uint32_t queries, steps_left;
    TestedWords tested;
} Search;

// The one value that all writes of a register give it, on the paths to a read.
typedef struct {
    Location location;
    uint32_t id, word;
    bool has_word;
} Query;

static bool constant_before(Search *search, int32_t index, Location location, uint32_t *word);

// All lanes are alike, so a predicate is all ones or zero.
static uint32_t *first_lane(WarpRegisters *registers, Location location) {
    return location < LOCATION_UNIFORM     ? registers->registers[location]
           : location < LOCATION_PREDICATE ? &registers->uniforms[location - LOCATION_UNIFORM]
           : location < LOCATION_UNIFORM_PREDICATE
               ? &registers->predicates[location - LOCATION_PREDICATE]
               : &registers->uniform_predicates[location - LOCATION_UNIFORM_PREDICATE];
}

static bool has_value(const Search *search, const Operand *constant, unsigned part, unsigned bytes,
                      uint32_t *word) {
    return !constant->bank && constant->reg == RZ && constant->ureg == URZ &&
           has_tested_value(&search->tested, constant->value + 4 * part, bytes, word);
}

static bool loads_value(const Search *search, const Instruction *load, Location location, uint32_t *word) {
    unsigned bytes = MIN(access_size(load), 4U);
    unsigned part = location - (location >= LOCATION_UNIFORM ? LOCATION_UNIFORM : 0) - load->operands[0].reg;
    if (!has_value(search, &load->operands[1], part, bytes, word))
        return false;
    *word = has_modifier(load, MOD_S8) || has_modifier(load, MOD_S16)
                ? (uint32_t)sign_extend(*word, 8 * bytes)
                : *word;
    return true;
}

// Where its guard holds.
static bool constant_result(Search *search, int32_t index, Location location, uint32_t *word) {
    Instruction instruction = search->kernel->code.items[index];
    if (!is_pure(&instruction) || instruction.marks & INSTRUCTION_RELOCATED ||
        instruction.target != NO_TARGET)
        return false;
    const Operand *constant = find_operand_of_kind(&instruction, OPERAND_CONSTANT);
    Parts parts;
    if (constant && (instruction.opcode == OP_LDC || instruction.opcode == OP_ULDC))
        return loads_value(search, &instruction, location, word);
    if (constant) {
        Operand *number =
            &own_parts(&instruction, &parts)->operands[constant - search->kernel->code.items[index].operands];
        number->kind = OPERAND_INTEGER;
        if (!has_value(search, constant, 0, 4, &number->value))
            return false;
    }
    instruction.guard = PT;
    instruction.guard_negated = false;
    Accesses accesses;
    instruction_accesses(&instruction, &accesses);
    uint32_t words[MOST_READS];
    for (unsigned i = 0; i < accesses.read_count; i++)
        if (i == MOST_READS || accesses.reads[i].count != 1 ||
            !constant_before(search, index, accesses.reads[i].first, &words[i]))
            return false;
    for (unsigned i = 0; i < accesses.read_count; i++) {
        Location read = accesses.reads[i].first;
        for (unsigned lane = 0; lane < (read < LOCATION_UNIFORM ? WARP_LANES : 1); lane++)
            first_lane(search->registers, read)[lane] = words[i];
    }
    if (!emulator_evaluate(search->kernel->arch, &instruction, search->registers))
        return false;
    *word = *first_lane(search->registers, location);
    return true;
}

// Adds the writes that reach the place before `end`. False unless they give one constant.
static bool gather_writes(Search *search, Query *query, int32_t number, int32_t end) {
    const Block *block = &search->cfg->blocks.items[number];
    for (int32_t index = end; index-- > block->first;) {
        const Instruction *instruction = &search->kernel->code.items[index];
        if (!search->steps_left || (may_transfer(instruction) && leaves_section(search->kernel, index)))
            return false;
        search->steps_left--;
        if (!writes_location(instruction, query->location))
            continue;
        uint32_t word;
        if (!constant_result(search, index, query->location, &word) ||
            (query->has_word && word != query->word))
            return false;
        query->word = word;
        query->has_word = true;
        if (!is_guarded(instruction))
            return true;
    }
    VEC_EACH (predecessor, &block->predecessors) {
        if (search->seen_by[*predecessor] == query->id)
            continue;
        search->seen_by[*predecessor] = query->id;
        if (!gather_writes(search, query, *predecessor, search->cfg->blocks.items[*predecessor].end))
            return false;
    }
    return number != 0; // nothing is known at the entry
}

static bool constant_before(Search *search, int32_t index, Location location, uint32_t *word) {
    Query query = {location, .id = ++search->queries};
    bool is_constant = location < LOCATION_CONDITION_CODE &&
                       gather_writes(search, &query, search->cfg->block_of[index], index) && query.has_word;
    *word = query.word;
    return is_constant;
}

typedef enum { GUARD_VARIES, GUARD_HOLDS, GUARD_FAILS } GuardOutcome;

static GuardOutcome guard_outcome(Search *search, int32_t index) {
    const Instruction *instruction = &search->kernel->code.items[index];
    if (instruction->guard == PT || !instruction->form)
        return GUARD_VARIES;
    Location first = instruction->form->uniform_guard ? LOCATION_UNIFORM_PREDICATE : LOCATION_PREDICATE;
    uint32_t lanes;
    search->steps_left = STEPS_PER_GUARD;
    if (!constant_before(search, index, first + instruction->guard, &lanes))
        return GUARD_VARIES;
    return (lanes != 0) == instruction->guard_negated ? GUARD_FAILS : GUARD_HOLDS;
}

// The only block that can follow this one, or -1.
static int32_t sure_successor(const Search *search, int32_t number, GuardOutcome outcome) {
    const Instruction *last = &search->kernel->code.items[search->cfg->blocks.items[number].end - 1];
    if (outcome == GUARD_VARIES || last->opcode != OP_BRA || has_condition_besides_guard(last))
        return -1;
    return outcome == GUARD_HOLDS ? search->cfg->block_of[last->target] : number + 1;
}

Reach *find_reach(Arena *arena, const Kernel *kernel, const Cfg *cfg, const TestedWords *tested) {
    Reach *reach = NEW_RAW(arena, Reach, kernel->code.count);
    for (size_t index = 0; index < kernel->code.count; index++)
        reach[index] = cfg->blocks.count ? NEVER_REACHED : MAY_RUN;
    if (!cfg->blocks.count)
        return reach;
    Search search = {kernel, cfg, NEW(arena, WarpRegisters, 1),
                     .seen_by = NEW(arena, uint32_t, cfg->blocks.count), .tested = *tested};
    bool *is_reached = NEW(arena, bool, cfg->blocks.count);
    Indices pending = {0};
    VEC_PUSH(arena, &pending, 0);
    is_reached[0] = true;
    while (pending.count) {
        int32_t number = pending.items[--pending.count];
        const Block *block = &cfg->blocks.items[number];
        GuardOutcome outcome = GUARD_VARIES;
        for (int32_t index = block->first; index < block->end; index++) {
            outcome = guard_outcome(&search, index);
            reach[index] = outcome == GUARD_FAILS ? ALWAYS_SKIPPED : MAY_RUN;
        }
        int32_t only = sure_successor(&search, number, outcome);
        VEC_EACH (successor, &block->successors)
            if (!is_reached[*successor] && (only < 0 || only == *successor)) {
                is_reached[*successor] = true;
                VEC_PUSH(arena, &pending, *successor);
            }
    }
    return reach;
}

static bool reads_one_register_twice(const Instruction *instruction, const Accesses *accesses) {
    if (accesses->read_count != 2 || accesses->reads[0].first != accesses->reads[1].first ||
        (instruction->opcode != OP_ISETP && instruction->opcode != OP_IMNMX &&
         instruction->opcode != OP_VIMNMX))
        return false;
    const Operand *first = &instruction->operands[accesses->reads[0].operand],
                  *second = &instruction->operands[accesses->reads[1].operand];
    return first->flags == second->flags;
}

bool has_fixed_outcome(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t index) {
    Instruction instruction = kernel->code.items[index];
    if (!cfg->blocks.count || find_operand_of_kind(&instruction, OPERAND_CONSTANT))
        return false;
    instruction.guard = PT;
    Accesses accesses;
    instruction_accesses(&instruction, &accesses);
    if (reads_one_register_twice(&instruction, &accesses))
        return true;
    ArenaMark mark = arena_mark(arena);
    Search search = {kernel, cfg, NEW(arena, WarpRegisters, 1), NEW(arena, uint32_t, cfg->blocks.count),
                     .steps_left = STEPS_PER_GUARD};
    uint32_t word;
    bool is_fixed = true;
    for (unsigned i = 0; i < accesses.read_count && is_fixed; i++)
        is_fixed =
            accesses.reads[i].count == 1 && constant_before(&search, index, accesses.reads[i].first, &word);
    arena_rewind(arena, mark);
    return is_fixed;
}
