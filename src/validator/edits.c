#include "validator/edits.h"

#include "base/random.h"
#include "decoder/print.h"
#include "decoder/section.h"
#include "flow/lift.h"
#include "validator/launch.h"

static bool read_code(Arena *arena, const Cubin *cubin, const char *name, AlignedCode *code) {
    const Arch *arch = arch_find(cubin->sm);
    Error ignored;
    if (!arch)
        return false;
    code->function = find_function(cubin, name);
    if (!kernel_lift_for_reading(arena, arch, code->function, &code->kernel, &ignored)) {
        code->kernel = (Kernel){.arena = arena, .arch = arch, .function = code->function};
        decode_section(arena, arch, code->function->code, &code->kernel.code);
    } else if (!cfg_build(arena, &code->kernel, &code->cfg, &ignored)) {
        code->cfg = (Cfg){0};
    }
    code->partner = NEW_RAW(arena, int32_t, code->kernel.code.count);
    memset(code->partner, 0xff, code->kernel.code.count * sizeof *code->partner);
    return true;
}

static uint64_t operation_key(const Instruction *instruction) {
    uint64_t key = hash_mix(instruction->opcode + 1);
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        key = hash_mix(key + instruction->modifiers[i]);
    return key;
}

// Equal for instructions that differ at most in control codes and code addresses.
static uint64_t instruction_key(const Instruction *instruction) {
    if (!instruction->form)
        return hash_mix(instruction->word.low) + instruction->word.high;
    uint64_t key = hash_mix(operation_key(instruction) + 2 * instruction->guard + instruction->guard_negated);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        Operand operand = instruction->operands[i];
        if (instruction->target != NO_TARGET &&
            (operand.kind == OPERAND_TARGET || operand.kind == OPERAND_INTEGER))
            operand.value = 0;
        key = hash_mix(hash_mix(key + load_bytes(&operand, 8)) + load_bytes(operand.suffixes, 8));
    }
    return key;
}

static Indices find_branches(Arena *arena, const Kernel *kernel) {
    Indices branches = {0};
    for (size_t i = 0; i < kernel->code.count; i++)
        if (kernel->code.items[i].form && ends_block(&kernel->code.items[i]))
            VEC_PUSH(arena, &branches, i);
    return branches;
}

static void match_stretch(Arena *arena, Edits *edits, uint64_t *const keys[VERSIONS],
                          const int32_t first[VERSIONS], const int32_t end[VERSIONS]) {
    int32_t *partner = edits->code[A].partner;
    diff_match(arena, keys[A] + first[A], end[A] - first[A], keys[B] + first[B], end[B] - first[B],
               partner + first[A]);
    for (int32_t i = first[A]; i < end[A]; i++)
        if (partner[i] != UNMATCHED)
            edits->code[B].partner[partner[i] += first[B]] = i;
}

// Where the branches agree, the stretches between them are matched apart, so that none is taken for another.
static void match_instructions(Arena *arena, Edits *edits) {
    uint64_t *keys[VERSIONS];
    Indices branches[VERSIONS];
    for (Side side = A; side < VERSIONS; side++) {
        const Kernel *kernel = &edits->code[side].kernel;
        keys[side] = NEW_RAW(arena, uint64_t, kernel->code.count);
        for (size_t i = 0; i < kernel->code.count; i++)
            keys[side][i] = instruction_key(&kernel->code.items[i]);
        branches[side] = find_branches(arena, kernel);
    }
    bool same = branches[A].count == branches[B].count && edits->code[A].cfg.blocks.count &&
                edits->code[B].cfg.blocks.count;
    for (size_t i = 0; same && i < branches[A].count; i++) {
        const Instruction *a = &edits->code[A].kernel.code.items[branches[A].items[i]];
        const Instruction *b = &edits->code[B].kernel.code.items[branches[B].items[i]];
        // On Kepler any instruction can end a block, with .S, and a NOP.S may have taken its place.
        bool carriers =
            a->form->unit != UNIT_FLOW && b->form->unit != UNIT_FLOW && !is_guarded(a) && !is_guarded(b);
        same = carriers || keys[A][branches[A].items[i]] == keys[B][branches[B].items[i]];
    }
    edits->same_branches = same;
    int32_t first[VERSIONS] = {0, 0};
    for (size_t i = 0; same && i < branches[A].count; i++) {
        int32_t end[VERSIONS] = {branches[A].items[i] + 1, branches[B].items[i] + 1};
        match_stretch(arena, edits, keys, first, end);
        memcpy(first, end, sizeof end);
    }
    match_stretch(arena, edits, keys, first,
                  (int32_t[]){edits->code[A].kernel.code.count, edits->code[B].kernel.code.count});
}

// The first instruction at or after `index` that both versions have, or the end of the code.
static int32_t next_matched(const AlignedCode *code, int32_t index) {
    while (index < (int32_t)code->kernel.code.count && code->partner[index] == UNMATCHED)
        index++;
    return index;
}

static int32_t place_in_a(const Edits *edits, int32_t index) {
    const AlignedCode *code = &edits->code[B];
    int32_t first = code->cfg.blocks.count ? code->cfg.blocks.items[code->cfg.block_of[index]].first : 0;
    for (int32_t i = index; i >= first; i--)
        if (code->partner[i] != UNMATCHED)
            return code->partner[i];
    int32_t next = next_matched(code, index);
    return next < (int32_t)code->kernel.code.count ? code->partner[next] : 0;
}

static void add_change(Arena *arena, Edits *edits, Side side, int32_t index, uint32_t edit,
                       bool must_execute) {
    const AlignedCode *code = &edits->code[side];
    const Instruction *instruction = &code->kernel.code.items[index];
    bool reachable = !code->cfg.blocks.count || code->cfg.blocks.items[code->cfg.block_of[index]].reachable;
    bool idle = instruction->opcode == OP_NOP && !ends_block(instruction) && !instruction->control.wait_mask;
    if (reachable && !idle)
        VEC_PUSH(arena, &edits->changes,
                 (Change){.side = side,
                          .index = index,
                          .place = side == A ? index : place_in_a(edits, index),
                          .edit = edit,
                          .must_execute = must_execute && instruction->guard != PT});
}

static bool reads_changed_constant(const Edits *edits, const Instruction *instruction) {
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        if (operand->kind != OPERAND_CONSTANT || !operand->bank || operand->bank >= CONSTANT_BANKS)
            continue;
        Bytes a = edits->code[A].function->constant_banks[operand->bank];
        Bytes b = edits->code[B].function->constant_banks[operand->bank];
        bool indexed = operand->reg != RZ || operand->ureg != URZ;
        size_t first = indexed ? 0 : operand->value, end = indexed ? a.size : MIN(a.size, first + 8);
        if (first < end && (b.size < end || memcmp(a.data + first, b.data + first, end - first) != 0))
            return true;
    }
    return false;
}

static bool same_target(const Edits *edits, const Instruction *a, const Instruction *b) {
    if (a->target == NO_TARGET || b->target == NO_TARGET)
        return a->target == b->target;
    const AlignedCode *code = edits->code;
    int32_t in_a = next_matched(&code[A], a->target), in_b = next_matched(&code[B], b->target);
    return in_a < (int32_t)code[A].kernel.code.count ? code[A].partner[in_a] == in_b
                                                     : in_b == (int32_t)code[B].kernel.code.count;
}

// Stalls are left to the static checker: the emulator keeps no time.
static bool same_waits(Control a, Control b) {
    return a.wait_mask == b.wait_mask && a.read_barrier == b.read_barrier &&
           a.write_barrier == b.write_barrier;
}

static void list_changes(Arena *arena, Edits *edits) {
    const AlignedCode *code = edits->code;
    int32_t at[VERSIONS] = {0, 0};
    for (uint32_t edit = 0;; at[A]++, at[B]++) {
        for (Side side = A; side < VERSIONS; side++)
            for (int32_t end = next_matched(&code[side], at[side]); at[side] < end; at[side]++)
                add_change(arena, edits, side, at[side], edit, true);
        if (at[A] == (int32_t)code[A].kernel.code.count)
            return;
        const Instruction *a = &code[A].kernel.code.items[at[A]], *b = &code[B].kernel.code.items[at[B]];
        bool acts_differently = !same_target(edits, a, b) || reads_changed_constant(edits, a);
        if (acts_differently || !same_waits(a->control, b->control))
            add_change(arena, edits, B, at[B], edit, acts_differently);
        else
            edit++;
    }
}

// Depends on the order of the accesses, which decides how races and aliased pointers turn out.
static uint64_t hash_accesses(const Kernel *kernel, bool (*counts)(const Instruction *instruction)) {
    uint64_t hash = 0;
    for (size_t i = 0; i < kernel->code.count; i++)
        if (counts(&kernel->code.items[i]))
            hash = hash_mix(hash + operation_key(&kernel->code.items[i]));
    return hash;
}

bool edits_find(Arena *arena, const Cubin *const cubins[VERSIONS], const char *function, Edits *edits) {
    *edits = (Edits){0};
    const AlignedCode *a = &edits->code[A], *b = &edits->code[B];
    if (!read_code(arena, cubins[A], function, &edits->code[A]) ||
        !read_code(arena, cubins[B], function, &edits->code[B]))
        return false;
    match_instructions(arena, edits);
    list_changes(arena, edits);
    edits->same_global_accesses = hash_accesses(&a->kernel, accesses_global_memory) ==
                                  hash_accesses(&b->kernel, accesses_global_memory);
    edits->same_accesses =
        hash_accesses(&a->kernel, accesses_memory) == hash_accesses(&b->kernel, accesses_memory) &&
        a->function->resources.frame_bytes == b->function->resources.frame_bytes;
    return true;
}

EditCoverage edits_coverage(const Edits *edits) {
    EditCoverage coverage = {0};
    for (size_t i = 0; i < edits->changes.count; coverage.count++) {
        const Change *changes = edits->changes.items;
        Exercise weakest = BY_LAUNCH;
        for (uint32_t edit = changes[i].edit; i < edits->changes.count && changes[i].edit == edit; i++)
            weakest = MIN(weakest, changes[i].exercise);
        coverage.launched += weakest == BY_LAUNCH;
        coverage.steered += weakest == ON_FORCED_PATH;
        coverage.regions += weakest == AS_REGION;
    }
    return coverage;
}

const char *change_text(Arena *arena, const Edits *edits, const Change *change) {
    char text[MAX_INSTRUCTION_TEXT];
    const Instruction *instruction = changed_instruction(edits, change);
    print_instruction(edits->code[change->side].kernel.arch, instruction, NULL, text);
    return arena_printf(arena, "%s's 0x%04x %s", side_name(change->side), instruction->origin, text);
}
