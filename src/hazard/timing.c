#include "hazard/timing.h"

#include "flow/transfer.h"

static uint8_t guard_number(const Instruction *instruction) {
    if (instruction->guard == PT || !instruction->form)
        return UNGUARDED;
    unsigned file = instruction->form->uniform_guard ? LOCATION_UNIFORM_PREDICATE : LOCATION_PREDICATE;
    return 2 * (file - LOCATION_PREDICATE + instruction->guard) + instruction->guard_negated;
}

static unsigned listed_waits(const Instruction *instruction) {
    if (instruction->opcode != OP_DEPBAR || is_guarded(instruction))
        return 0;
    const Operand *last = &instruction->operands[instruction->operand_count - 1];
    return last->kind == OPERAND_SET ? last->value : 0;
}

int count_operand(const Instruction *instruction) {
    return instruction->opcode == OP_TEXDEPBAR ? 0 : 1;
}

// DEPBAR.LE, TEXDEPBAR and WARPGROUP.DEPBAR.LE.
static void read_counter_wait(const Instruction *instruction, Timing *timing) {
    if (is_guarded(instruction) ||
        (instruction->opcode != OP_TEXDEPBAR && !has_modifier(instruction, MOD_LE)))
        return;
    timing->count_left = instruction->operands[count_operand(instruction)].value;
    timing->counted_barrier = instruction->opcode == OP_DEPBAR
                                  ? modifier_name(instruction->operands[0].value)[2] - '0' // SB0 to SB5
                                  : UNIT_COUNTER;
}

static bool closes_group(const Instruction *instruction) {
    const Operand *last = &instruction->operands[instruction->operand_count - 1];
    return last->kind == OPERAND_NAME && last->value == MOD_gsb0;
}

static void read_control(const Arch *arch, const Instruction *instruction, Timing *timing) {
    Control control = instruction->control;
    timing->stall = stall_cycles(arch, control);
    timing->barriers[EVENT_READ] = timing->barriers[EVENT_WRITE] = timing->counted_barrier = NO_BARRIER;
    if (arch->family >= FAMILY_MAXWELL) {
        timing->listed_waits = listed_waits(instruction);
        timing->waits = control.wait_mask | timing->listed_waits;
        if (control.read_barrier < SCOREBOARD_BARRIERS)
            timing->barriers[EVENT_READ] = control.read_barrier;
        if (control.write_barrier < SCOREBOARD_BARRIERS)
            timing->barriers[EVENT_WRITE] = control.write_barrier;
    } else if (timing->traits.asynchronous) {
        timing->barriers[EVENT_WRITE] = UNIT_COUNTER;
    }
    if (timing->traits.queues[EVENT_WRITE] == QUEUE_WARPGROUP && closes_group(instruction))
        timing->barriers[EVENT_WRITE] = UNIT_COUNTER;
    if (instruction->opcode == OP_DEPBAR || instruction->opcode == OP_TEXDEPBAR ||
        instruction->opcode == OP_WARPGROUP)
        read_counter_wait(instruction, timing);
}

// Uses are carved from slabs, as an allocation for each instruction would cost more than all the rest.
typedef struct {
    Arena *arena;
    Use *next, *end;
} UsePool;

enum { SLAB_USES = 4096, MOST_USES = 2 * LOCATION_COUNT + 4 * MAX_RANGES };

static inline unsigned add_uses(const Arch *arch, const Instruction *instruction, const Accesses *accesses,
                                bool write, Timing *timing, UsePool *pool) {
    const LocationRange *ranges = write ? accesses->writes : accesses->reads;
    const LocationRange *end = ranges + (write ? accesses->write_count : accesses->read_count);
    Use *first = pool->next, *next = first;
    uint64_t filter = 0;
    for (const LocationRange *range = ranges; range < end; range++) {
        if (range->first >= LOCATION_BARRIER) // the hardware orders the uses of convergence barriers
            continue;
        Use use = describe_use(arch, instruction, &timing->traits, *range, write);
        if (write) {
            unsigned reach = longest_distance(arch, &timing->traits, use);
            timing->reach = MAX(timing->reach, reach);
        }
        for (unsigned part = 0; part < range->count && next < pool->end; part++, use.location++) {
            if (part && timing->traits.pipe == PIPE_WIDE)
                use.pipe = PIPE_WIDE_HIGH;
            *next++ = use;
            filter |= location_filter(use.location);
        }
    }
    *(write ? &timing->write_filter : &timing->read_filter) = filter;
    pool->next = next;
    return next - first;
}

static void build_timing(const Kernel *kernel, int32_t index, UsePool *pool, Timing *timing) {
    const Instruction *instruction = &kernel->code.items[index];
    *timing = (Timing){.guard = guard_number(instruction)};
    classify(kernel->arch, instruction, &timing->traits);
    if (timing->traits.pipe == PIPE_BRANCH && leaves_section(kernel, index))
        timing->traits.role = ROLE_EXPORT;
    timing->traits.drains_pipes |= timing->traits.role >= ROLE_DRAIN;
    timing->reach = MAX(timing->traits.settling, BARRIER_SETUP_CYCLES);
    read_control(kernel->arch, instruction, timing);
    if (pool->end - pool->next < MOST_USES) {
        pool->next = NEW_RAW(pool->arena, Use, SLAB_USES);
        pool->end = pool->next + SLAB_USES;
    }
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    timing->reads = pool->next;
    timing->read_count = add_uses(kernel->arch, instruction, &accesses, false, timing, pool);
    timing->writes = pool->next;
    timing->write_count = add_uses(kernel->arch, instruction, &accesses, true, timing, pool);
}

Timing *timings_build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end) {
    Timing *timings = NEW_RAW(arena, Timing, end - first);
    UsePool pool = {arena, NULL, NULL};
    for (int32_t index = first; index < end; index++)
        build_timing(kernel, index, &pool, &timings[index - first]);
    return timings;
}

bool block_changed(const Kernel *kernel, const Block *block) {
    for (int32_t index = block->first; index < block->end; index++)
        if (is_marked(&kernel->code.items[index]))
            return true;
    // After a jump, a deleted instruction was never this block's.
    return (size_t)block->end < kernel->code.count && !ends_block(&kernel->code.items[block->end - 1]) &&
           kernel->code.items[block->end].marks & INSTRUCTION_AFTER_GAP;
}
