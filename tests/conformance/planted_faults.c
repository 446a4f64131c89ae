// planted_faults COUNT CUBIN...: plants single faults in instructions that run, and counts how many of them
// the validator catches with made-up launches. Lists the survivors, and fails below 95%.
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "decoder/print.h"
#include "encoder/encode.h"
#include "program/layout.h"
#include "program/read.h"
#include "rewriter/analysis/demand.h"
#include "rewriter/ir/edit.h"
#include "rewriter/lift/lift.h"
#include "validator/hazards/check.h"
#include "validator/runs/made_up.h"
#include "validator/runs/runs.h"
#include "validator/validate.h"

enum { TRIES_PER_FAULT = 400, REQUIRED_PERCENT = 95, SURVEY_STEPS = 50000 };
typedef enum { WRONG_REGISTER, WRONG_SELECTOR, WRONG_OFFSET, DROPPED_WAIT, FAULT_KINDS } FaultKind;
static const char *const kind_names[] = {"wrong register", "wrong selector", "wrong offset", "dropped wait"};

typedef struct {
    Arena *arena;
    Random random;
    unsigned wanted, planted, verdicts[FAULT_KINDS][VERDICT_DIFFERENT + 1];
    char **paths;
    int path_count;
} Campaign;

typedef struct {
    const char *path;
    Cubin cubin;
    Kernel kernel;
    Cfg cfg;
    // By instruction.
    bool *needed;        // it has an effect or a demanded result
    uint32_t *live_bits; // of its first result in a general register
    Indices executed;
} Victim;

static bool find_needed(Arena *arena, Victim *victim, Error *error) {
    Function *function;
    if (!lift_function(arena, &victim->kernel, &victim->cfg, &function, error))
        return false;
    const bool *is_live = find_live_code(arena, function);
    const uint32_t *demanded = find_demand(arena, function, NULL);
    victim->needed = NEW(arena, bool, victim->kernel.code.count);
    victim->live_bits = NEW(arena, uint32_t, victim->kernel.code.count);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            if (!inst->origin || !is_live[inst->id])
                continue;
            size_t index = inst->origin - victim->kernel.code.items;
            victim->needed[index] |= !is_removable(inst);
            EACH_RESULT (result, inst)
                victim->needed[index] |= demanded[result->id] != 0;
            if (inst->result_count && inst->results[0]->file == FILE_GENERAL)
                victim->live_bits[index] = demanded[inst->results[0]->id];
        }
    return true;
}

// Live instructions that a launch executed on its way to writing something.
static void find_executed(Arena *arena, Victim *victim) {
    const CubinFunction *function = victim->kernel.function;
    ValidationOptions options = {.seed = 1};
    LaunchRecipe recipe =
        launch_recipe(arena, (const Cubin *[]){&victim->cubin, &victim->cubin}, function->name, &options);
    bool *listed = NEW(arena, bool, victim->kernel.code.count);
    for (uint32_t number = 0; number < 4; number++) {
        Emulator *emulator = emulator_open(arena, &victim->cubin);
        MadeUpLaunch made_up = launch_make_up(arena, &recipe, number, false);
        EmulatedLaunch launch;
        Run run = {.memory = made_up_prepare(arena, &made_up, A, &launch)};
        launch.step_budget = SURVEY_STEPS;
        emulator_run(emulator, &launch, run.memory, &run.result);
        if (run.result.outcome != RUN_FINISHED || !run_written_bytes(&run))
            continue;
        for (size_t i = 0; i < victim->kernel.code.count; i++)
            if (victim->needed[i] && !listed[i] &&
                (listed[i] =
                     emulator_count(emulator, function, victim->kernel.code.items[i].origin).executed))
                VEC_PUSH(arena, &victim->executed, i);
    }
}

static bool change_selector(Instruction *instruction, Operand *operand, uint32_t live_bits, Random *random) {
    static const Modifier parts[][2] = {{MOD_H0, MOD_H1}, {MOD_H1, MOD_H0}, {MOD_B0, MOD_B1},
                                        {MOD_B1, MOD_B2}, {MOD_B2, MOD_B3}, {MOD_B3, MOD_B0}};
    Opcode opcode = instruction->opcode;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (operand->suffixes[0] == parts[i][0]) {
            operand->suffixes[0] = parts[i][1];
            return true;
        }
    if (operand->kind != OPERAND_INTEGER)
        return false;
    if (opcode == OP_PRMT) { // for a live byte, another byte of the same register
        unsigned shift = 4 * random_below(random, 4);
        operand->value ^= 1U << (shift + random_below(random, 2));
        return instruction->operands[operand->value >> shift & 4 ? 3 : 1].reg != RZ &&
               live_bits >> 2 * shift & 0xff;
    }
    operand->value ^= 8;
    bool selects_bytes = (opcode == OP_SHF || opcode == OP_SHR) && operand->value % 8 == 0;
    return opcode == OP_BFE || opcode == OP_BFI || selects_bytes;
}

static bool plant(const Victim *victim, FaultKind kind, Parts *parts, Instruction *instruction,
                  Random *random) {
    if (kind == DROPPED_WAIT) {
        unsigned bit = 1U << random_below(random, SCOREBOARD_BARRIERS);
        return !((instruction->control.wait_mask ^= bit) & bit);
    }
    if (!instruction->operand_count)
        return false;
    Operand *operand = &parts->operands[random_below(random, instruction->operand_count)], old = *operand;
    if (kind == WRONG_SELECTOR)
        return change_selector(instruction, operand,
                               victim->live_bits[instruction - victim->kernel.code.items], random);
    if (kind == WRONG_OFFSET) {
        operand->value += 1U << random_below(random, 6);
        return operand->kind == OPERAND_MEMORY;
    }
    uint32_t count = victim->kernel.resources.registers - victim->kernel.arch->reserved_registers;
    if ((operand->kind != OPERAND_REGISTER && operand->kind != OPERAND_MEMORY) || !old.width || old.reg == RZ)
        return false;
    operand->reg = old.width * random_below(random, count / old.width);
    return operand->reg != old.reg;
}

static bool needs_missing_wait(Arena *arena, const Victim *victim) {
    Hazards hazards = hazard_check(arena, &victim->kernel, &victim->cfg);
    VEC_EACH (hazard, &hazards)
        if (hazard->kind == HAZARD_WAIT)
            return true;
    return false;
}

static bool judge(Arena *arena, const Victim *victim, Comparison *comparison, Error *error) {
    FunctionUpdate *updates = NEW(arena, FunctionUpdate, victim->cubin.functions.count);
    const CubinFunction *function = victim->kernel.function;
    Bytes image;
    Cubin faulty;
    if (!kernel_layout(arena, &victim->kernel, &updates[function - victim->cubin.functions.items], error) ||
        !cubin_write(arena, &victim->cubin, updates, &image, error) ||
        !cubin_open(arena, image, &faulty, error))
        return false;
    Validator *validator = validator_open(arena, &(ValidationOptions){0});
    return validate_function(cubin_pair_open(arena, validator, &victim->cubin, &faulty), function->name,
                             comparison, error);
}

static void report_survivor(const Victim *victim, const Instruction *before, const Instruction *after,
                            FaultKind kind, const Comparison *comparison) {
    char texts[VERSIONS][MAX_INSTRUCTION_TEXT];
    print_instruction(victim->kernel.arch, before, NULL, texts[A]);
    print_instruction(victim->kernel.arch, after, NULL, texts[B]);
    printf("%s: %s: 0x%04x %s -> %s: %s %s\n", comparison->detail ? "undecided" : "survived",
           kind_names[kind], before->origin, texts[A], texts[B], victim->path, victim->kernel.function->name);
    fflush(stdout);
}

static bool try_fault(Arena *arena, Campaign *campaign, Victim *victim, FaultKind kind) {
    int32_t index = victim->executed.items[random_below(&campaign->random, victim->executed.count)];
    Instruction *instruction = &victim->kernel.code.items[index], original = *instruction;
    Parts parts;
    own_parts(instruction, &parts);
    Comparison comparison;
    Error ignored;
    // Compilers leave waits that nothing needs: dropping one of those is no fault.
    bool planted = !(original.marks & INSTRUCTION_PINNED) &&
                   plant(victim, kind, &parts, instruction, &campaign->random) &&
                   reselect_form(victim->kernel.arch, &parts, instruction) &&
                   (kind == DROPPED_WAIT ? needs_missing_wait(arena, victim)
                                         : memcmp(&instruction->word, &original.word, sizeof(Word)) != 0);
    planted = planted && judge(arena, victim, &comparison, &ignored);
    Instruction faulty = *instruction;
    *instruction = original;
    if (!planted)
        return false;
    campaign->planted++;
    campaign->verdicts[kind][comparison.verdict]++;
    if (comparison.verdict != VERDICT_DIFFERENT)
        report_survivor(victim, &original, &faulty, kind, &comparison);
    return true;
}

static bool try_cubin(Arena *arena, Campaign *campaign, const char *path, Error *error) {
    Victim victim = {.path = path};
    Bytes image;
    Error ignored;
    if (!file_read(arena, path, &image, error) || !cubin_open(arena, image, &victim.cubin, error))
        return false;
    const Arch *arch = arch_find(victim.cubin.sm);
    if (!arch || !victim.cubin.functions.count)
        return true;
    const CubinFunction *function =
        &victim.cubin.functions.items[random_below(&campaign->random, victim.cubin.functions.count)];
    if (!function->is_kernel || !kernel_read(arena, arch, function, &victim.kernel, &ignored) ||
        !cfg_build(arena, &victim.kernel, &victim.cfg, &ignored) || !find_needed(arena, &victim, &ignored))
        return true;
    find_executed(arena, &victim);
    for (FaultKind kind = 0; kind < FAULT_KINDS && victim.executed.count; kind++)
        for (int i = 0; i < TRIES_PER_FAULT && !try_fault(arena, campaign, &victim, kind); i++)
            continue;
    return true;
}

static bool run_campaign(void *context, Error *error) {
    Campaign *campaign = context;
    Arena *scratch = arena_child(campaign->arena);
    for (unsigned round = 0; round < 10 * campaign->wanted && campaign->planted < campaign->wanted; round++) {
        if (!try_cubin(scratch, campaign,
                       campaign->paths[random_below(&campaign->random, campaign->path_count)], error))
            return false;
        arena_free(scratch);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: planted_faults COUNT CUBIN...\n", stderr);
        return 2;
    }
    Arena arena = {0};
    Campaign campaign = {
        .arena = &arena, .wanted = strtoul(argv[1], NULL, 10), .paths = argv + 2, .path_count = argc - 2};
    Error error;
    bool ran = arena_guard(&arena, run_campaign, &campaign, &error);
    arena_free(&arena);
    if (!ran) {
        fprintf(stderr, "planted_faults: %s\n", error.message);
        return 2;
    }
    unsigned caught = 0;
    for (FaultKind kind = 0; kind < FAULT_KINDS; kind++) {
        const unsigned *counts = campaign.verdicts[kind];
        printf("%s: %u caught, %u undecided, %u survived\n", kind_names[kind], counts[VERDICT_DIFFERENT],
               counts[VERDICT_UNDECIDED], counts[VERDICT_SAME]);
        caught += counts[VERDICT_DIFFERENT];
    }
    printf("caught %u of %u (%.1f%%)\n", caught, campaign.planted, 100.0 * caught / MAX(1, campaign.planted));
    return campaign.planted < campaign.wanted || 100 * caught < REQUIRED_PERCENT * campaign.planted;
}
