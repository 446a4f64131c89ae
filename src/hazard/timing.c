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

// All of a Timing that its control code's stall and waits have no part in.
typedef struct TimingMemo {
    Timing timing;
    uint8_t key; // see traits_key
    Use uses[];
} TimingMemo;

static void describe_uses(const Arch *arch, const Instruction *instruction, const Memo *memo,
                          TimingMemo *kept) {
    Timing *timing = &kept->timing;
    Use *next = kept->uses;
    for (unsigned i = 0; i < memo->read_count + memo->write_count; i++) {
        Access access = memo->accesses[i];
        bool write = i >= memo->read_count;
        if (access.location >= LOCATION_BARRIER) // the hardware orders the uses of convergence barriers
            continue;
        Use use = describe_use(arch, instruction, &timing->traits, access, write);
        if (write && !access.part) {
            unsigned reach = longest_distance(arch, &timing->traits, use);
            timing->reach = MAX(timing->reach, reach);
        }
        *next++ = use;
        *(write ? &timing->write_filter : &timing->read_filter) |= location_filter(use.location);
        *(write ? &timing->write_count : &timing->read_count) += 1;
    }
    timing->reads = kept->uses;
    timing->writes = kept->uses + timing->read_count;
}

static const TimingMemo *remember_timing(const Kernel *kernel, int32_t index, const Memo *memo, uint8_t key) {
    const Instruction *instruction = &kernel->code.items[index];
    TimingMemo *kept =
        arena_alloc_raw(memo->arena, 1, sizeof *kept + (memo->read_count + memo->write_count) * sizeof(Use));
    *kept = (TimingMemo){.timing.guard = guard_number(instruction), .key = key};
    Traits *traits = &kept->timing.traits;
    classify(kernel->arch, instruction, traits);
    if (traits->pipe == PIPE_BRANCH && leaves_section(kernel, index))
        traits->role = ROLE_EXPORT;
    traits->drains_pipes |= traits->role >= ROLE_DRAIN;
    kept->timing.reach = MAX(traits->settling, BARRIER_SETUP_CYCLES);
    describe_uses(kernel->arch, instruction, memo, kept);
    return kept;
}

Timing *timings_build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end) {
    Timing *timings = NEW_RAW(arena, Timing, end - first), *timing = timings;
    for (int32_t index = first; index < end; index++, timing++) {
        const Instruction *instruction = &kernel->code.items[index];
        Memo *memo = memo_of(kernel, index);
        uint8_t key = traits_key(instruction);
        if (!memo->timing || memo->timing->key != key)
            memo->timing = remember_timing(kernel, index, memo, key);
        *timing = memo->timing->timing;
        read_control(kernel->arch, instruction, timing);
    }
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
