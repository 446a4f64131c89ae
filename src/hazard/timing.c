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
static unsigned counted_barrier(const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    if ((opcode != OP_DEPBAR && opcode != OP_TEXDEPBAR && opcode != OP_WARPGROUP) ||
        is_guarded(instruction) || (opcode != OP_TEXDEPBAR && !has_modifier(instruction, MOD_LE)))
        return NO_BARRIER;
    return opcode == OP_DEPBAR ? modifier_name(instruction->operands[0].value)[2] - '0' // SB0 to SB5
                               : UNIT_COUNTER;
}

static bool counts_on_unit(const Arch *arch, const Instruction *instruction, const Traits *traits) {
    if (traits->queues[EVENT_WRITE] != QUEUE_WARPGROUP)
        return arch->family < FAMILY_MAXWELL && traits->asynchronous;
    const Operand *last = &instruction->operands[instruction->operand_count - 1];
    return last->kind == OPERAND_NAME && last->value == MOD_gsb0; // it closes a group
}

// A Timing as it would be with no stall, barriers or waits in the control code.
typedef struct TimingMemo {
    Timing timing;
    uint8_t key, key_mask;         // see traits_key
    const struct TimingMemo *next; // for another key
    Use uses[];
} TimingMemo;

static void remember_uses(const Arch *arch, const Instruction *instruction, const Memo *memo,
                          TimingMemo *kept) {
    Timing *timing = &kept->timing;
    const Traits *traits = &timing->traits;
    Use *reads = kept->uses + READ_GROUP;
    Use *writes = describe_uses(arch, instruction, traits, memo->accesses, memo->read_count, false, reads);
    Use *end = describe_uses(arch, instruction, traits, memo->accesses + memo->read_count, memo->write_count,
                             true, writes);
    for (unsigned i = 0; i < READ_GROUP; i++)
        kept->uses[i] = (Use){UNUSED_READ, PIPE_ALU, AT_ISSUE};
    *end = (Use){UNUSED_WRITE, PIPE_ASYNC, AT_ISSUE};
    timing->reads = reads;
    timing->writes = writes;
    timing->read_count = (uint16_t)(writes - reads);
    timing->write_count = (uint16_t)(end - writes);
    for (const Use *use = reads; use < writes; use++)
        timing->read_filter |= location_filter(use->location);
    timing->reach = MAX(traits->settling, BARRIER_SETUP_CYCLES);
    for (const Use *use = writes; use < end; use++) {
        unsigned reach = longest_distance(arch, traits, *use);
        timing->reach = MAX(timing->reach, reach);
        timing->write_filter |= location_filter(use->location);
    }
}

__attribute__((noinline)) static const TimingMemo *remember_timing(const Kernel *kernel, int32_t index,
                                                                   Memo *memo) {
    const Arch *arch = kernel->arch;
    const Instruction *instruction = &kernel->code.items[index];
    size_t use_count = READ_GROUP + memo->read_count + memo->write_count + 1;
    TimingMemo *kept = arena_alloc_raw(memo->arena, 1, sizeof *kept + use_count * sizeof(Use));
    Timing *timing = &kept->timing;
    Traits *traits = &timing->traits;
    *timing = (Timing){.guard = guard_number(instruction), .counted_barrier = counted_barrier(instruction)};
    classify(arch, instruction, traits);
    if (traits->pipe == PIPE_BRANCH && leaves_section(kernel, index))
        traits->role = ROLE_EXPORT;
    traits->drains_pipes |= traits->role >= ROLE_DRAIN;
    timing->barriers[EVENT_READ] = NO_BARRIER;
    timing->barriers[EVENT_WRITE] = counts_on_unit(arch, instruction, traits) ? UNIT_COUNTER : NO_BARRIER;
    timing->listed_waits = arch->family >= FAMILY_MAXWELL ? listed_waits(instruction) : 0;
    remember_uses(arch, instruction, memo, kept);
    kept->key = traits_key(instruction);
    kept->key_mask = traits_key_mask(instruction, traits);
    kept->next = memo->timing;
    return memo->timing = kept;
}

static inline const Timing *timing_without_control(const Kernel *kernel, int32_t index) {
    Memo *memo = memo_of(kernel, index);
    unsigned key = traits_key(&kernel->code.items[index]);
    for (const TimingMemo *kept = memo->timing; kept; kept = kept->next)
        if (!((kept->key ^ key) & kept->key_mask))
            return &kept->timing;
    return &remember_timing(kernel, index, memo)->timing;
}

static inline unsigned named_barrier(unsigned field) {
    return field | (field == SCOREBOARD_BARRIERS); // the one value that names nothing becomes NO_BARRIER
}

static inline Timing *build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end, bool lenient) {
    const Arch arch = *kernel->arch; // a copy, which the stores below cannot change
    Timing *timings = NEW_RAW(arena, Timing, end - first), *timing = timings;
    for (int32_t index = first; index < end; index++, timing++) {
        const Instruction *instruction = &kernel->code.items[index];
        const Timing *kept = timing_without_control(kernel, index);
        const Control *control = &instruction->control;
        unsigned stall = stall_cycles(&arch, *control);
        *timing = *kept;
        timing->stall = lenient ? MAX(stall, control->stall) : stall;
        if (arch.family >= FAMILY_MAXWELL) {
            timing->waits = control->wait_mask | kept->listed_waits;
            timing->barriers[EVENT_READ] = named_barrier(control->read_barrier);
            timing->barriers[EVENT_WRITE] = named_barrier(control->write_barrier);
            if (kept->barriers[EVENT_WRITE] == UNIT_COUNTER)
                timing->barriers[EVENT_WRITE] = UNIT_COUNTER;
        }
        if (kept->counted_barrier != NO_BARRIER)
            timing->count_left = instruction->operands[count_operand(instruction)].value;
    }
    return timings;
}

Timing *timings_build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end) {
    return build(arena, kernel, first, end, false);
}

Timing *timings_build_lenient(Arena *arena, const Kernel *kernel) {
    return build(arena, kernel, 0, (int32_t)kernel->code.count, kernel->arch->family == FAMILY_MAXWELL);
}

bool block_changed(const Kernel *kernel, const Block *block) {
    for (int32_t index = block->first; index < block->end; index++)
        if (is_marked(&kernel->code.items[index]))
            return true;
    // After a jump, a deleted instruction was never this block's.
    return (size_t)block->end < kernel->code.count && !ends_block(&kernel->code.items[block->end - 1]) &&
           kernel->code.items[block->end].marks & INSTRUCTION_AFTER_GAP;
}
