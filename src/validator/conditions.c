#include "validator/conditions.h"

// Indices and offsets into private arrays stay below this. Made-up data meets them by chance.
enum { SMALL_LITERAL = 256 };

typedef struct {
    Side side;
    int32_t index;
    int32_t in_a; // the same comparison in A, or UNMATCHED when the other version may not make it
    bool is_edited, is_rare;
    bool held, failed; // in runs that agreed
    ExecutionCount last;
} Watched;

struct Conditions {
    const Testbed *testbed;
    VEC(Watched) watched;
    Literals literals;
    uint64_t
        *imbalance;   // by instruction of A: its checksum less those of its counterparts, in the latest runs
    int32_t mismatch; // a comparison of A whose counterpart got other numbers, or UNMATCHED
};

static bool is_comparison(Opcode opcode) {
    return opcode == OP_ISETP || opcode == OP_UISETP || opcode == OP_ISET || opcode == OP_FSETP ||
           opcode == OP_FSET || opcode == OP_DSETP;
}

static bool is_clamp(Opcode opcode) {
    return opcode == OP_IMNMX || opcode == OP_VIMNMX || opcode == OP_VIADDMNMX || opcode == OP_FMNMX;
}

static bool find_literal(const AlignedCode *code, const Instruction *instruction, uint32_t *literal) {
    Bytes bank = code->function->constant_banks[COMPILER_BANK];
    bool found = false;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool in_bank = operand->kind == OPERAND_CONSTANT && operand->bank == COMPILER_BANK &&
                       bytes_hold(bank, operand->value, 4);
        if (in_bank || operand->kind == OPERAND_INTEGER || operand->kind == OPERAND_F32) {
            *literal = in_bank ? load_bytes(bank.data + operand->value, 4) : operand->value;
            found = true;
        }
    }
    return found;
}

static bool holds_literal(const Literals *literals, uint32_t literal) {
    VEC_EACH (listed, literals)
        if (*listed == literal)
            return true;
    return false;
}

static Literals list_literals(Arena *arena, const AlignedCode *code) {
    Literals literals = {0};
    uint32_t literal;
    VEC_EACH (instruction, &code->kernel.code)
        if ((is_comparison(instruction->opcode) || is_clamp(instruction->opcode)) &&
            find_literal(code, instruction, &literal) && !holds_literal(&literals, literal))
            VEC_PUSH(arena, &literals, literal);
    return literals;
}

static bool tests_for_rare_value(const Conditions *conditions, const AlignedCode *code,
                                 const Instruction *instruction) {
    uint32_t literal;
    return (has_modifier(instruction, MOD_EQ) || has_modifier(instruction, MOD_NE) ||
            has_modifier(instruction, MOD_NEU)) &&
           find_literal(code, instruction, &literal) && literal + SMALL_LITERAL > 2 * SMALL_LITERAL &&
           holds_literal(&conditions->literals, literal);
}

static void watch_version(Arena *arena, Conditions *conditions, Side side) {
    const Edits *edits = &conditions->testbed->edits;
    const AlignedCode *code = &edits->code[side];
    // The tests at B's entry have their own launches.
    for (int32_t i = side == A ? 0 : edits->copies->first; i < (int32_t)code->kernel.code.count; i++) {
        const Instruction *instruction = &code->kernel.code.items[i];
        if (!is_comparison(instruction->opcode))
            continue;
        bool is_paired = edits->same_branches && code->counterpart[i] != UNMATCHED;
        Watched watched = {.side = side,
                           .index = i,
                           .in_a = !is_paired  ? UNMATCHED
                                   : side == A ? i
                                               : code->counterpart[i],
                           .is_edited = !is_paired && code->partner[i] == UNMATCHED,
                           .is_rare = tests_for_rare_value(conditions, code, instruction)};
        if (is_paired || watched.is_edited || watched.is_rare)
            VEC_PUSH(arena, &conditions->watched, watched);
    }
}

Conditions *conditions_watch(Arena *arena, const Testbed *testbed) {
    const AlignedCode *code = testbed->edits.code;
    Conditions *conditions = NEW(arena, Conditions, 1);
    *conditions = (Conditions){.testbed = testbed,
                               .imbalance = NEW(arena, uint64_t, code[A].kernel.code.count),
                               .mismatch = UNMATCHED};
    Literals literals[VERSIONS] = {list_literals(arena, &code[A]), list_literals(arena, &code[B])};
    for (Side side = A; side < VERSIONS; side++)
        VEC_EACH (literal, &literals[side])
            if (!holds_literal(&literals[!side], *literal))
                VEC_PUSH(arena, &conditions->literals, *literal);
    for (Side side = A; side < VERSIONS; side++)
        watch_version(arena, conditions, side);
    return conditions;
}

Literals conditions_literals(const Conditions *conditions) {
    return conditions->literals;
}

void conditions_note_runs(Conditions *conditions, bool agreed) {
    const Testbed *testbed = conditions->testbed;
    VEC_EACH (watched, &conditions->watched) {
        ExecutionCount count = testbed_count(testbed, watched->side, watched->index);
        uint64_t checksum = count.compared - watched->last.compared;
        watched->held |= agreed && count.held > watched->last.held;
        watched->failed |= agreed && count.failed > watched->last.failed;
        watched->last = count;
        if (watched->in_a != UNMATCHED) // A's come first
            conditions->imbalance[watched->in_a] =
                watched->side == A ? checksum : conditions->imbalance[watched->in_a] - checksum;
    }
    // Where the frame has changed, its addresses and its garbage have too, and code may compare those.
    if (!agreed || !testbed->edits.same_accesses)
        return;
    VEC_EACH (watched, &conditions->watched)
        if (watched->in_a != UNMATCHED && conditions->imbalance[watched->in_a] &&
            conditions->mismatch == UNMATCHED)
            conditions->mismatch = watched->in_a;
}

static bool is_one_sided(const Watched *watched) {
    return (watched->is_edited || watched->is_rare) && watched->held != watched->failed;
}

bool conditions_are_one_sided(const Conditions *conditions) {
    VEC_EACH (watched, &conditions->watched)
        if (is_one_sided(watched))
            return true;
    return false;
}

const char *conditions_doubt(Arena *arena, const Conditions *conditions, bool is_sampled) {
    const Edits *edits = &conditions->testbed->edits;
    if (conditions->mismatch != UNMATCHED)
        return arena_printf(arena, "%s compares other numbers in B, though with the same outcome so far",
                            instruction_text(arena, edits, A, conditions->mismatch));
    bool *varies[VERSIONS] = {0};
    for (Side side = A; is_sampled && side < VERSIONS; side++)
        varies[side] = find_block_dependent(conditions->testbed->arena, &edits->code[side].kernel);
    VEC_EACH (watched, &conditions->watched)
        if (is_one_sided(watched) &&
            (watched->is_rare || (is_sampled && varies[watched->side][watched->index])))
            return arena_printf(arena, "%s is not in %s, and no run made it come out the other way",
                                instruction_text(arena, edits, watched->side, watched->index),
                                side_name(!watched->side));
    return NULL;
}
