#include "validator/edits/synchronisation.h"

#include "base/random.h"

// Accesses to global memory may not cross these.
static bool is_fence(const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    return opcode == OP_BAR || opcode == OP_MEMBAR || opcode == OP_FENCE || opcode == OP_CCTL ||
           opcode == OP_UCGABAR_ARV || opcode == OP_UCGABAR_WAIT;
}

// Volatile and relaxed accesses. Before sm_70 they are those that go past the first cache.
static bool is_strong_access(const Instruction *instruction) {
    return accesses_global_memory(instruction) &&
           (has_modifier_word(instruction, "STRONG") || has_modifier_word(instruction, "MMIO") ||
            has_modifier(instruction, MOD_CV) || has_modifier(instruction, MOD_WT) ||
            has_modifier(instruction, MOD_CG));
}

static bool synchronises(const Instruction *instruction) {
    static const Opcode others[] = {OP_WARPSYNC,  OP_ARRIVES,      OP_LDGDEPBAR, OP_ERRBAR,
                                    OP_CGAERRBAR, OP_LDSLK,        OP_STSCUL,    OP_ACQBULK,
                                    OP_PREEXIT,   OP_UTMACMDFLUSH, OP_BPT};
    if (!instruction->form || is_pure(instruction))
        return false;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (instruction->opcode == others[i])
            return true;
    return instruction->form->unit == UNIT_ATOMIC || is_fence(instruction) || is_strong_access(instruction);
}

typedef struct {
    int32_t index;
    uint64_t kind;  // the operation with its scope; for a block barrier, also its number and its thread count
    uint64_t place; // its guard, and for a fence, the global accesses since the one before
} SyncPoint;
typedef VEC(SyncPoint) SyncPoints;

static uint64_t kind_of(const Instruction *instruction) {
    uint64_t kind = hash_mix(instruction->opcode + 1);
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        if (instruction->modifiers[i] != MOD_NONE && instruction->modifiers[i] != MOD_S)
            kind = hash_mix(kind + instruction->modifiers[i]);
    for (unsigned i = 0; instruction->opcode == OP_BAR && i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == OPERAND_INTEGER)
            kind = hash_mix(kind + instruction->operands[i].value);
    return kind;
}

// From sm_50 a generic access may well be to shared memory, and another version may say so.
static bool is_surely_global(const Arch *arch, const Instruction *instruction) {
    return arch->family <= FAMILY_KEPLER ? accesses_global_memory(instruction)
                                         : instruction->opcode == OP_LDG || instruction->opcode == OP_STG;
}

// Merging keeps the number of bytes that are stored, but not of those that are loaded.
static SyncPoints find_points(Arena *arena, const Kernel *kernel, int32_t first, int32_t end) {
    SyncPoints points = {0};
    uint64_t stored = 0;
    bool loaded = false;
    for (int32_t i = first; i < end; i++) {
        const Instruction *instruction = &kernel->code.items[i];
        if (synchronises(instruction))
            VEC_PUSH(arena, &points,
                     (SyncPoint){i, kind_of(instruction),
                                 (is_fence(instruction) ? stored << 2 | loaded << 1 : 0) |
                                     is_guarded(instruction)});
        if (is_fence(instruction)) {
            stored = 0;
            loaded = false;
        } else if (is_surely_global(kernel->arch, instruction) &&
                   !is_read_only_load(kernel->arch, instruction)) {
            stored += instruction->form->unit == UNIT_STORE ? access_size(instruction) : 0;
            loaded |= instruction->form->unit == UNIT_LOAD;
        }
    }
    return points;
}

static size_t count_kind(const SyncPoints *points, uint64_t kind) {
    size_t count = 0;
    VEC_EACH (point, points)
        count += point->kind == kind;
    return count;
}

static const char *find_surplus(Arena *arena, const Edits *edits, const SyncPoints points[VERSIONS],
                                Side side) {
    VEC_EACH (point, &points[side]) {
        size_t own = count_kind(&points[side], point->kind), other = count_kind(&points[!side], point->kind);
        if (own > other)
            return arena_printf(arena, "%s has %zu like %s, and %s has %zu", side_name(side), own,
                                instruction_text(arena, edits, side, point->index), side_name(!side), other);
    }
    return NULL;
}

static const char *compare_points(Arena *arena, const Edits *edits, const SyncPoints points[VERSIONS]) {
    size_t same = 0;
    while (same < points[A].count && same < points[B].count &&
           points[A].items[same].kind == points[B].items[same].kind &&
           (points[A].items[same].place == points[B].items[same].place || !edits->same_branches))
        same++;
    if (same == points[A].count && same == points[B].count)
        return NULL;
    const char *surplus = find_surplus(arena, edits, points, A);
    surplus = surplus ? surplus : find_surplus(arena, edits, points, B);
    // Where the branches differ, the order of the code says little about the order in which it runs.
    if (surplus || !edits->same_branches)
        return surplus;
    return arena_printf(arena, "%s has another place or guard in B",
                        instruction_text(arena, edits, A, points[A].items[same].index));
}

const char *synchronisation_difference(Arena *arena, const Edits *edits) {
    const Kernel *a = &edits->code[A].kernel;
    SyncPoints points[VERSIONS] = {find_points(arena, a, 0, a->code.count)};
    for (size_t i = 0; i < edits->copy_count; i++) {
        points[B] =
            find_points(arena, &edits->code[B].kernel, i ? edits->copies[i].first : 0, edits->copies[i].end);
        const char *difference = compare_points(arena, edits, points);
        if (difference)
            return arena_printf(arena, "they synchronise or trap differently: %s", difference);
    }
    return NULL;
}
