#include "rewriter/codegen/schedule/control.h"

#include "encoder/encode.h"
#include "encoder/machine.h"
#include "program/insert.h"
#include "program/transfer.h"
#include "rewriter/codegen/schedule/rebuild.h"
#include "timing/reuse.h"

enum { MAX_ROUNDS = 16, YIELD_INTERVAL = 12, KEPLER_DELAY = 0x20, KEPLER_TEXTURE_WAIT = 0xc2 };

// Waits are placed with the barriers known so far, which shows the events that need one. Once those have
// theirs, the waits are placed anew, since one of them may now do for several events.
static bool settle_barriers(Rebuild *rebuild, Error *error) {
    size_t count = rebuild->kernel->code.count;
    uint8_t *given_waits = NEW_RAW(rebuild->arena, uint8_t, count);
    for (size_t index = 0; index < count; index++)
        given_waits[index] = rebuild->timings[index].waits;
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        bool complete;
        if (!place_waits(rebuild, &complete, error))
            return false;
        if (complete)
            return true;
        allocate_barriers(rebuild);
        // Later rounds only add, so that they come to an end.
        for (size_t index = 0; index < count && !round; index++)
            rebuild->timings[index].waits = given_waits[index];
    }
    return FAIL(error, SASSFIX_UNSUPPORTED, "its barriers did not settle in %d rounds", MAX_ROUNDS);
}

static void set_stall(const Arch *arch, Control *control, unsigned stall, bool arithmetic) {
    if (arch->family < FAMILY_MAXWELL) {
        control->kepler = KEPLER_DELAY | (stall - 1);
        return;
    }
    // As the compiler does, yield where the warp is about to idle anyway.
    control->stall = stall;
    control->no_yield = stall <= (arithmetic && arch->family == FAMILY_VOLTA ? 2 : LONGEST_UNYIELDING_STALL);
}

static bool write_count(const Kernel *kernel, Instruction *instruction, unsigned count, Error *error) {
    if (instruction->operands[count_operand(instruction)].value == count)
        return true;
    Parts *parts = own_parts(instruction, NEW_RAW(kernel->arena, Parts, 1));
    parts->operands[count_operand(instruction)].value = count;
    return reselect_form(kernel->arch, parts, instruction) ||
           FAIL(error, SASSFIX_UNSUPPORTED, "%s cannot count to %u", opcode_name(instruction->opcode), count);
}

static void write_stall(Rebuild *rebuild, int32_t index) {
    const Arch *arch = rebuild->kernel->arch;
    Instruction *instruction = &rebuild->kernel->code.items[index];
    const Timing *timing = &rebuild->timings[index];
    Control *control = &instruction->control;
    bool is_fence = timing->traits.role >= ROLE_FENCE;
    const Compiled *compiled =
        is_fence || rebuild->keeps_yield[index] ? compiled_as(&rebuild->compiled, index) : NULL;
    if (is_fence && compiled &&
        compiled->timing.stall == timing->stall) { // some codes mean more than a stall
        control->stall = compiled->control.stall;
        control->no_yield = compiled->control.no_yield;
        control->kepler = compiled->control.kepler;
    } else if (instruction->opcode == OP_TEXDEPBAR && instruction->marks & INSTRUCTION_EDITED &&
               !control->kepler &&
               timing->stall <= stall_cycles(arch, (Control){.kepler = KEPLER_TEXTURE_WAIT})) {
        control->kepler = KEPLER_TEXTURE_WAIT;
    } else {
        set_stall(arch, control, MIN(timing->stall, longest_stall(arch)),
                  timing->traits.role == ROLE_ARITHMETIC);
        if (rebuild->keeps_yield[index] && arch->family >= FAMILY_MAXWELL)
            control->no_yield =
                timing->stall <= LONGEST_UNYIELDING_STALL && (!compiled || compiled->control.no_yield);
    }
}

static void write_barriers(Control *control, const Timing *timing) {
    control->wait_mask = timing->waits & ~(timing->listed_waits & ~control->wait_mask);
    control->read_barrier = timing->barriers[EVENT_READ];
    control->write_barrier =
        timing->barriers[EVENT_WRITE] == UNIT_COUNTER ? NO_BARRIER : timing->barriers[EVENT_WRITE];
}

// Warps that never yield advance in step, and then all wait for memory at once.
static void add_yields(Rebuild *rebuild, const Block *block) {
    unsigned since_yield = 0;
    for (int32_t index = block->first; index < block->end; index++) {
        Control *control = &rebuild->kernel->code.items[index].control;
        since_yield += control->stall;
        if (since_yield >= YIELD_INTERVAL && rebuild->timings[index].traits.role == ROLE_ARITHMETIC &&
            !rebuild->keeps_yield[index])
            control->no_yield = false;
        since_yield = control->no_yield ? since_yield : 0;
    }
}

// `overflows` says that some stall is longer than a control code can hold.
static bool write_controls(Rebuild *rebuild, bool *overflows, Error *error) {
    Kernel *kernel = rebuild->kernel;
    const Arch *arch = kernel->arch;
    bool has_barriers = arch->family >= FAMILY_MAXWELL;
    unsigned longest = 0;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        Instruction *instruction = &kernel->code.items[index];
        const Timing *timing = &rebuild->timings[index];
        longest = MAX(longest, timing->stall);
        if (instruction->marks & INSTRUCTION_EDITED || timing->stall != rebuild->old_stalls[index])
            write_stall(rebuild, index);
        if (has_barriers)
            write_barriers(&instruction->control, timing);
        if (timing->counted_barrier != NO_BARRIER &&
            !write_count(kernel, instruction, timing->count_left, error))
            return false;
    }
    *overflows = longest > longest_stall(arch);
    VEC_EACH (block, &rebuild->cfg->blocks) {
        if (!has_barriers || !rebuild->changed[block - rebuild->cfg->blocks.items])
            continue;
        if (kernel->arch->family == FAMILY_VOLTA)
            add_yields(rebuild, block);
        rebuild_reuse(kernel, rebuild->timings, block);
    }
    return true;
}

static bool plan_texture_waits(const Rebuild *rebuild, Insertions *insertions, Error *error) {
    const Kernel *kernel = rebuild->kernel;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        if (!rebuild->texture_waits[index])
            continue;
        Operand count = integer_operand(rebuild->texture_waits[index] - 1);
        Machine wait;
        if (!make_machine(kernel->arch, MNEMONIC(OP_TEXDEPBAR), &count, 1, &wait))
            return FAIL(error, SASSFIX_UNSUPPORTED, "TEXDEPBAR cannot count to %u", (unsigned)count.value);
        VEC_PUSH(rebuild->arena, insertions, (Insertion){index, false, *keep_machine(kernel->arena, &wait)});
    }
    return true;
}

// NOPs take the part of a stall that one control code cannot hold.
static bool plan_nops(const Rebuild *rebuild, Insertions *insertions, Error *error) {
    const Kernel *kernel = rebuild->kernel;
    int longest = (int)longest_stall(kernel->arch);
    Machine nop;
    if (!make_machine(kernel->arch, MNEMONIC(OP_NOP), NULL, 0, &nop))
        return FAIL(error, SASSFIX_UNSUPPORTED, "a NOP cannot be encoded");
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++)
        for (int rest = rebuild->timings[index].stall - longest; rest > 0; rest -= longest) {
            Insertion insertion = {index, !ends_block(&kernel->code.items[index]),
                                   *keep_machine(kernel->arena, &nop)};
            set_stall(kernel->arch, &insertion.instruction.control, MIN(rest, longest), true);
            VEC_PUSH(rebuild->arena, insertions, insertion);
        }
    return true;
}

// `done` is false when TEXDEPBARs had to be inserted first.
static bool try_rebuild(Arena *arena, Kernel *kernel, Cfg *cfg, bool *done, Error *error) {
    Arena *scratch = arena_child(arena);
    Rebuild rebuild = begin_rebuild(scratch, kernel, cfg);
    Insertions insertions = {0};
    bool ok = settle_barriers(&rebuild, error) &&
              (!rebuild.has_texture_waits || plan_texture_waits(&rebuild, &insertions, error));
    *done = !insertions.count;
    if (ok && *done) {
        choose_stalls(&rebuild);
        bool overflows;
        ok = write_controls(&rebuild, &overflows, error) &&
             (!overflows || plan_nops(&rebuild, &insertions, error));
    }
    bool grew = ok && insertions.count;
    if (grew)
        insert_instructions(scratch, kernel, &insertions);
    arena_free(scratch);
    return ok && (!grew || cfg_build(arena, kernel, cfg, error));
}

static bool can_be_timed(const Arch *arch, const Instruction *instruction, Error *error) {
    if (!instruction->form)
        return FAIL(error, SASSFIX_UNSUPPORTED,
                    "control codes cannot be built around an unknown instruction");
    // Some sm_75 code runs FP16 on a unit that it shares with tensor operations, under rules that we lack.
    if (arch->family == FAMILY_VOLTA && instruction->form->unit == UNIT_HALF &&
        has_barrier(instruction->control) && !(instruction->marks & INSTRUCTION_EDITED))
        return refuse_instruction(instruction, "has a barrier that it should not need", error);
    if (instruction->control.stall || !(instruction->marks & INSTRUCTION_EDITED) || is_pure(instruction))
        return true;
    Traits traits;
    classify(arch, instruction, &traits);
    return !traits.uses_proxy ||
           refuse_instruction(instruction, "needs a control code, as its waits order memory", error);
}

bool control_rebuild(Arena *arena, Kernel *kernel, Cfg *cfg, Error *error) {
    VEC_EACH (instruction, &kernel->code)
        if (!can_be_timed(kernel->arch, instruction, error))
            return false;
    bool done = false;
    for (unsigned round = 0; round < MAX_ROUNDS && !done; round++)
        if (!try_rebuild(arena, kernel, cfg, &done, error))
            return false;
    return done ||
           FAIL(error, SASSFIX_UNSUPPORTED, "its texture waits did not settle in %d rounds", MAX_ROUNDS);
}
