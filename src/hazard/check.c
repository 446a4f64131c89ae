#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "hazard/checker.h"
#include "hazard/distance.h"
#include "hazard/reuse.h"

static const char *place_name(const Checker *checker, int32_t index) {
    uint32_t origin = checker->kernel->code.items[index].origin;
    return origin == NO_ORIGIN ? arena_printf(checker->scratch, "instruction %d", index)
                               : arena_printf(checker->scratch, "0x%04x", origin);
}

const char *checker_name(const Checker *checker, int32_t index) {
    return arena_printf(checker->scratch, "%s at %s", opcode_name(checker->kernel->code.items[index].opcode),
                        place_name(checker, index));
}

void checker_report(Checker *checker, HazardKind kind, int32_t index, const char *format, ...) {
    if (checker->reported[index] & 1 << kind)
        return;
    checker->reported[index] |= 1 << kind;
    char cause[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *message = arena_printf(checker->arena, "%s: %s %s", place_name(checker, index),
                                       opcode_name(checker->kernel->code.items[index].opcode), cause);
    VEC_PUSH(checker->arena, &checker->hazards, (Hazard){kind, index, message});
}

// Kepler's hardware catches a short delay at a price, and the compiler accepts that in places: around the
// copies and funnel shifts that it adds late, at the edges of blocks, and between instructions that are
// apart.
static bool kepler_keeps_distance(const Checker *checker, const Shortfall *shortfall) {
    const Instruction *earlier = &checker->kernel->code.items[shortfall->earlier], *later = earlier + 1;
    const Block *block = block_at(checker->cfg, shortfall->earlier);
    return shortfall->later == shortfall->earlier + 1 &&
           (shortfall->earlier > block->first || shortfall->required.location < LOCATION_UNIFORM) &&
           earlier->opcode != OP_MOV && shortfall->later < block->end && later->opcode != OP_MOV &&
           later->opcode != OP_SHF;
}

static void report_shortfall(void *context, const Shortfall *shortfall) {
    static const struct {
        const char *action, *earlier_action;
    } phrases[] = {[NEED_RESULT] = {"reads ", " writes it"},
                   [NEED_WRITE_ORDER] = {"writes ", " writes it"},
                   [NEED_SOURCE_READ] = {"writes ", " reads it"},
                   [NEED_BARRIER] = {"waits for a barrier", " sets it"},
                   [NEED_SETTLING] = {"issues", ""}};
    Checker *checker = context;
    Distance required = shortfall->required;
    if (checker->kernel->arch->family < FAMILY_MAXWELL && !kepler_keeps_distance(checker, shortfall))
        return;
    char name[8];
    checker_report(checker, HAZARD_STALL, shortfall->later, "%s%s %u cycle%s after %s%s, but needs %u",
                   phrases[required.need].action,
                   required.need < NEED_BARRIER ? location_name(required.location, name) : "",
                   shortfall->actual, shortfall->actual == 1 ? "" : "s",
                   checker_name(checker, shortfall->earlier), phrases[required.need].earlier_action,
                   required.cycles);
}

static void check_stalls(Checker *checker) {
    PathWalk walk = {checker->kernel, checker->cfg, checker->timings, report_shortfall, checker, NULL};
    path_walk_begin(checker->scratch, &walk);
    const bool *suspects = find_stall_suspects(checker), *end = suspects + checker->kernel->code.count;
    for (const bool *next = suspects; (next = memchr(next, true, end - next)); next++) {
        int32_t index = (int32_t)(next - suspects);
        const Timing *timing = &checker->timings[index];
        if (timing->stall < timing->traits.least_stall)
            checker_report(checker, HAZARD_STALL, index, "stalls for %u cycle%s, but needs %u", timing->stall,
                           timing->stall == 1 ? "" : "s", timing->traits.least_stall);
        find_shortfalls(&walk, index, false);
    }
}

static void check_reuse(Checker *checker, const Block *block, int32_t index) {
    const Instruction *instruction = &checker->kernel->code.items[index];
    for (unsigned slot = 1; slot <= instruction->control.reuse; slot *= 2) {
        if (!(instruction->control.reuse & slot))
            continue;
        Reuse reuse = follow_reuse(checker->kernel, checker->timings, index, block->end, slot);
        if (reuse.reader >= 0 && reuse.writer >= 0)
            checker_report(checker, HAZARD_REUSE, reuse.reader, "reuses the R%u of %s, which %s overwrites",
                           reuse.reg, checker_name(checker, index), checker_name(checker, reuse.writer));
    }
}

static void check_registers(Checker *checker, int32_t index, uint32_t register_count) {
    const Instruction *instruction = &checker->kernel->code.items[index];
    // A return names a pair for its address, of which the compiler counts only the first.
    uint32_t count = instruction->opcode == OP_RET ? 0 : register_count;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool uniform = operand->kind == OPERAND_UNIFORM;
        bool general = operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_MEMORY ||
                       operand->kind == OPERAND_CONSTANT;
        if (!operand->width || !(uniform || general) || operand->reg == (uniform ? URZ : RZ))
            continue;
        unsigned alignment = odd_tuple_bits(operand->width) + 1;
        if (operand->reg & (alignment - 1) && !(instruction->form->operands[i]->style & STYLE_UNALIGNED))
            checker_report(checker, HAZARD_REGISTERS, index,
                           "uses %u registers from %sR%u, which is not a multiple of %u", operand->width,
                           uniform ? "U" : "", operand->reg, alignment);
        unsigned end = operand->reg + operand->width;
        // Bare code has no count.
        if (general && count && end + checker->kernel->arch->reserved_registers > count)
            checker_report(checker, HAZARD_REGISTERS, index,
                           "uses R%u, which needs a register count of %u, but the count is %u", end - 1,
                           end + checker->kernel->arch->reserved_registers, count);
    }
}

static int compare_hazards(const void *left, const void *right) {
    const Hazard *a = left, *b = right;
    return a->index != b->index ? a->index - b->index : (int)a->kind - (int)b->kind;
}

// A kernel may ask for more registers while it runs.
static uint32_t largest_register_count(const Kernel *kernel) {
    uint32_t count = kernel->resources.registers;
    VEC_EACH (instruction, &kernel->code)
        if (instruction->opcode == OP_USETMAXREG)
            count = MAX(count, instruction->operands[instruction->operand_count - 1].value);
    return count;
}

static bool registers_fit(const Memo *memo, int64_t available) {
    return !memo->has_odd_tuple && memo->register_end <= available;
}

static void check_operands(Checker *checker, unsigned kinds) {
    const Kernel *kernel = checker->kernel;
    const Instruction *code = kernel->code.items;
    int64_t reserved = kernel->arch->reserved_registers, available = kernel->resources.registers - reserved;
    bool is_count_final = false; // few kernels need more than their own count, so the others are not searched
    for (int32_t index = 0, end = (int32_t)kernel->code.count; index < end; index++) {
        const Memo *memo = memo_of(kernel, index);
        if (!code[index].control.reuse && registers_fit(memo, available))
            continue;
        const Block *block = block_at(checker->cfg, index);
        if (block->reachable && kinds & 1 << HAZARD_REUSE)
            check_reuse(checker, block, index);
        if (!block->reachable || !(kinds & 1 << HAZARD_REGISTERS) || registers_fit(memo, available))
            continue;
        if (!is_count_final)
            available = largest_register_count(kernel) - reserved;
        is_count_final = true;
        if (!registers_fit(memo, available))
            check_registers(checker, index, (uint32_t)(available + reserved));
    }
}

Hazards hazard_check_for(Arena *arena, const Kernel *kernel, const Cfg *cfg, unsigned kinds,
                         Cleared *cleared) {
    Arena *scratch = arena_child(arena);
    Checker checker = {arena,
                       scratch,
                       kernel,
                       cfg,
                       timings_build_lenient(cleared && !cleared->timings ? cleared->arena : scratch, kernel),
                       .reported = NEW(scratch, uint8_t, kernel->code.count),
                       .cleared = cleared};
    if (kinds & 1 << HAZARD_STALL)
        check_stalls(&checker);
    if (kinds & (1 << HAZARD_REUSE | 1 << HAZARD_REGISTERS))
        check_operands(&checker, kinds);
    if (kinds & 1 << HAZARD_WAIT)
        check_waits(&checker);
    arena_free(scratch);
    if (checker.hazards.count)
        qsort(checker.hazards.items, checker.hazards.count, sizeof(Hazard), compare_hazards);
    return checker.hazards;
}
