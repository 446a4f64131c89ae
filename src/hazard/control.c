#include "hazard/control.h"

#include <stdio.h>

#include "encoder/encode.h"
#include "encoder/parse.h"
#include "flow/edit.h"
#include "flow/transfer.h"
#include "hazard/rebuild.h"
#include "hazard/reuse.h"

enum { MAX_ROUNDS = 16, YIELD_INTERVAL = 12, KEPLER_DELAY = 0x20, KEPLER_TEXTURE_WAIT = 0xc2 };

// Whether asynchronous instructions came, went or moved, so that the compiler's barriers may no longer suit.
static bool needs_new_barriers(const Rebuild *rebuild, const Block *block) {
    for (int32_t index = block->first; index < block->end; index++) {
        const Instruction *instruction = &rebuild->kernel->code.items[index];
        if (instruction->marks & INSTRUCTION_EDITED &&
            (rebuild->timings[index].traits.asynchronous || has_barrier(instruction->control)))
            return true;
    }
    return false;
}

static void release_barriers(Rebuild *rebuild, int32_t index) {
    Timing *timing = &rebuild->timings[index];
    for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
        if (!timing->traits.asynchronous ||
            !(barrier_bit(timing->barriers[kind]) & rebuild->counted_barriers))
            timing->barriers[kind] = NO_BARRIER;
}

// A fence that comes with no barrier gets one, and is waited for before anything that it could order.
static void prepare_new_fence(Rebuild *rebuild, int32_t index) {
    Timing *timing = &rebuild->timings[index];
    if (timing->traits.commits_group)
        timing->barriers[EVENT_WRITE] = 0; // the barrier of the compiler's cp.async groups
    else if (timing->traits.asynchronous && timing->write_count && timing->traits.pipe == PIPE_MEMORY)
        rebuild->events[index][EVENT_WRITE].awaited = true;
}

static void prepare_block(Rebuild *rebuild, const Block *block) {
    bool release = needs_new_barriers(rebuild, block);
    for (int32_t index = block->first; index < block->end; index++) {
        const Instruction *instruction = &rebuild->kernel->code.items[index];
        Timing *timing = &rebuild->timings[index];
        timing->waits = timing->listed_waits;
        // The count was for other loads. It comes down again as far as their readers need.
        if (release && timing->counted_barrier < SCOREBOARD_BARRIERS &&
            !(instruction->marks & INSTRUCTION_EDITED) &&
            !(barrier_bit(timing->counted_barrier) & rebuild->fence_barriers))
            timing->count_left = MAX_COUNT;
        if (timing->traits.role < ROLE_FENCE && release)
            release_barriers(rebuild, index);
        else if (timing->traits.role >= ROLE_FENCE && instruction->marks & INSTRUCTION_EDITED &&
                 !has_barrier(instruction->control))
            prepare_new_fence(rebuild, index);
    }
}

static void find_overwrites(Rebuild *rebuild) {
    const Cfg *cfg = rebuild->cfg;
    int32_t count = (int32_t)rebuild->kernel->code.count, lowest = count;
    memset(rebuild->last_write, 0xff, sizeof rebuild->last_write);
    for (int32_t index = 0; index < count; index++) {
        const Timing *timing = &rebuild->timings[index];
        for (unsigned i = 0; i < timing->write_count; i++)
            rebuild->last_write[timing->writes[i].location] = index;
        for (unsigned location = 0; timing->traits.role >= ROLE_DRAIN && location < LOCATION_COUNT;
             location++)
            rebuild->last_write[location] = index;
    }
    // First the lowest target of any jump from each block or a later one, then what that target can reach.
    int32_t *first = rebuild->first_reachable = NEW_RAW(rebuild->arena, int32_t, cfg->blocks.count);
    for (size_t number = cfg->blocks.count; number-- > 0;) {
        lowest = MIN(lowest, cfg->blocks.items[number].first);
        VEC_EACH (successor, &cfg->blocks.items[number].successors)
            lowest = MIN(lowest, cfg->blocks.items[*successor].first);
        first[number] = lowest;
    }
    for (size_t number = 0; number < cfg->blocks.count; number++)
        first[number] = first[cfg->block_of[first[number]]];
}

static Rebuild begin_rebuild(Arena *arena, Kernel *kernel, const Cfg *cfg) {
    int32_t count = (int32_t)kernel->code.count;
    Rebuild rebuild = {arena,
                       kernel,
                       cfg,
                       timings_build(arena, kernel, 0, count),
                       NEW(arena, bool, cfg->blocks.count),
                       arena_alloc_raw(arena, count, sizeof *rebuild.events),
                       .texture_waits = NEW(arena, uint8_t, count)};
    for (int32_t index = 0; index < count; index++) {
        const Timing *timing = &rebuild.timings[index];
        rebuild.counted_barriers |= barrier_bit(timing->counted_barrier);
        if (timing->traits.role >= ROLE_FENCE)
            rebuild.fence_barriers |= barriers_set(timing) | timing->traits.commits_group;
        for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
            rebuild.events[index][kind] = (Event){-1, timing->barriers[kind], false, false};
        rebuild.events[index][EVENT_WRITE].awaited =
            kernel->code.items[index].marks & INSTRUCTION_AWAITED && timing->write_count;
    }
    for (size_t number = 0; number < cfg->blocks.count; number++) {
        const Block *block = &cfg->blocks.items[number];
        rebuild.changed[number] = block_changed(kernel, block);
        if (rebuild.changed[number] && kernel->arch->family >= FAMILY_MAXWELL)
            prepare_block(&rebuild, block);
    }
    find_overwrites(&rebuild);
    return rebuild;
}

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

static bool write_count(const Arch *arch, Instruction *instruction, unsigned count, Error *error) {
    Operand *operand = &instruction->operands[count_operand(instruction)];
    if (operand->value == count)
        return true;
    operand->value = count;
    return reselect_form(arch, instruction) ||
           FAIL(error, SASSFIX_UNSUPPORTED, "%s cannot count to %u", opcode_name(instruction->opcode), count);
}

static bool write_control(Rebuild *rebuild, int32_t index, Error *error) {
    const Arch *arch = rebuild->kernel->arch;
    Instruction *instruction = &rebuild->kernel->code.items[index];
    Control *control = &instruction->control;
    const Timing *timing = &rebuild->timings[index];
    if (instruction->marks & INSTRUCTION_EDITED && instruction->opcode == OP_TEXDEPBAR && !control->kepler &&
        timing->stall <= stall_cycles(arch, (Control){.kepler = KEPLER_TEXTURE_WAIT}))
        control->kepler = KEPLER_TEXTURE_WAIT;
    else if (instruction->marks & INSTRUCTION_EDITED || timing->stall != stall_cycles(arch, *control))
        set_stall(arch, control, MIN(timing->stall, longest_stall(arch)),
                  timing->traits.role == ROLE_ARITHMETIC);
    if (arch->family >= FAMILY_MAXWELL) {
        control->wait_mask = timing->waits & ~(timing->listed_waits & ~control->wait_mask);
        control->read_barrier = timing->barriers[EVENT_READ];
        control->write_barrier =
            timing->barriers[EVENT_WRITE] == UNIT_COUNTER ? NO_BARRIER : timing->barriers[EVENT_WRITE];
    }
    return timing->counted_barrier == NO_BARRIER || write_count(arch, instruction, timing->count_left, error);
}

// Warps that never yield advance in step, and then all wait for memory at once.
static void add_yields(Rebuild *rebuild, const Block *block) {
    unsigned since_yield = 0;
    for (int32_t index = block->first; index < block->end; index++) {
        Control *control = &rebuild->kernel->code.items[index].control;
        since_yield += control->stall;
        if (since_yield >= YIELD_INTERVAL && rebuild->timings[index].traits.role == ROLE_ARITHMETIC)
            control->no_yield = false;
        since_yield = control->no_yield ? since_yield : 0;
    }
}

static bool write_controls(Rebuild *rebuild, Error *error) {
    Kernel *kernel = rebuild->kernel;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++)
        if (!write_control(rebuild, index, error))
            return false;
    VEC_EACH (block, &rebuild->cfg->blocks) {
        if (kernel->arch->family < FAMILY_MAXWELL || !rebuild->changed[block - rebuild->cfg->blocks.items])
            continue;
        if (kernel->arch->family == FAMILY_VOLTA)
            add_yields(rebuild, block);
        rebuild_reuse(kernel, rebuild->timings, block);
    }
    return true;
}

static bool insert_text(Edit *edit, int32_t index, bool before, const char *text, Error *error) {
    Instruction instruction;
    if (!parse_instruction(edit->kernel->arch, text, 0, &instruction, NULL, error))
        return false;
    instruction.target = NO_TARGET;
    (before ? edit_insert_before : edit_insert_after)(edit, index, &instruction);
    return true;
}

static bool insert_texture_waits(const Rebuild *rebuild, Edit *edit, Error *error) {
    for (int32_t index = 0; index < (int32_t)rebuild->kernel->code.count; index++) {
        if (!rebuild->texture_waits[index])
            continue;
        char text[32];
        snprintf(text, sizeof text, "TEXDEPBAR 0x%x", rebuild->texture_waits[index] - 1);
        if (!insert_text(edit, index, true, text, error))
            return false;
    }
    return true;
}

// NOPs take the part of a stall that one control code cannot hold.
static bool insert_nops(const Rebuild *rebuild, Edit *edit, Error *error) {
    const Kernel *kernel = rebuild->kernel;
    int longest = (int)longest_stall(kernel->arch);
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++)
        for (int rest = rebuild->timings[index].stall - longest; rest > 0; rest -= longest) {
            if (!insert_text(edit, index, ends_block(&kernel->code.items[index]), "NOP", error))
                return false;
            Instruction *nop = &edit->insertions.items[edit->insertions.count - 1].instruction;
            set_stall(kernel->arch, &nop->control, MIN(rest, longest), true);
        }
    return true;
}

// `done` is false when TEXDEPBARs had to be inserted first.
static bool try_rebuild(Arena *arena, Kernel *kernel, Cfg *cfg, bool *done, Error *error) {
    Arena *scratch = arena_child(arena);
    Rebuild rebuild = begin_rebuild(scratch, kernel, cfg);
    Edit edit = edit_begin(scratch, kernel);
    bool ok = settle_barriers(&rebuild, error) && insert_texture_waits(&rebuild, &edit, error);
    *done = !edit.changes;
    if (ok && *done) {
        choose_stalls(&rebuild);
        ok = write_controls(&rebuild, error) && insert_nops(&rebuild, &edit, error);
    }
    bool grew = ok && edit_commit(&edit);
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
    if (!(instruction->marks & INSTRUCTION_EDITED) || is_pure(instruction) || instruction->control.stall)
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
