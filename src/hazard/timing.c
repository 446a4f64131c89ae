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
    const struct TimingMemo *next; // for another key
    uint8_t key, key_mask;         // see traits_key
    bool adds_to_control;          // it has barriers or waits that a control code does not show
    Timing timing;
    Use uses[];
} TimingMemo;

// Returns the end of `uses`.
static inline Use *describe_uses(const Arch *arch, const Instruction *instruction, Timing *timing,
                                 const Access *accesses, unsigned count, bool write, Use *uses) {
    const Traits *traits = &timing->traits;
    uint64_t filter = 0;
    for (const Access *access = accesses; access < accesses + count; access++) {
        if (access->location >= LOCATION_BARRIER) // the hardware orders the uses of convergence barriers
            continue;
        Use use = describe_use(arch, instruction, traits, *access, write);
        if (write && !access->part) {
            unsigned reach = longest_distance(arch, traits, use);
            timing->reach = MAX(timing->reach, reach);
        }
        filter |= location_filter(use.location);
        *uses++ = use;
    }
    *(write ? &timing->write_filter : &timing->read_filter) = filter;
    return uses;
}

static void remember_uses(const Arch *arch, const Instruction *instruction, const Memo *memo,
                          TimingMemo *kept) {
    Timing *timing = &kept->timing;
    timing->reach = MAX(timing->traits.settling, BARRIER_SETUP_CYCLES);
    for (unsigned i = 0; i < READ_GROUP; i++)
        kept->uses[i] = (Use){UNUSED_READ, PIPE_ALU, AT_ISSUE};
    Use *reads = kept->uses + READ_GROUP;
    Use *writes = describe_uses(arch, instruction, timing, memo->accesses, memo->read_count, false, reads);
    Use *end = describe_uses(arch, instruction, timing, memo->accesses + memo->read_count, memo->write_count,
                             true, writes);
    *end = (Use){UNUSED_WRITE, PIPE_ASYNC, AT_ISSUE};
    timing->reads = reads;
    timing->writes = writes;
    timing->read_count = (uint16_t)(writes - reads);
    timing->write_count = (uint16_t)(end - writes);
}

static TimingMemo *new_timing_memo(Arena *arena, size_t use_count) {
    return arena_alloc_raw(arena, 1, offsetof(TimingMemo, uses) + (READ_GROUP + use_count + 1) * sizeof(Use));
}

// `memo` is the instruction's own or its shape's.
__attribute__((noinline)) static const TimingMemo *remember_timing(const Kernel *kernel, int32_t index,
                                                                   Memo *memo) {
    const Arch *arch = kernel->arch;
    const Instruction *instruction = &kernel->code.items[index];
    TimingMemo *kept = new_timing_memo(memo->has_shape ? kernel->arena : memo->arena,
                                       MAX(memo->read_count + memo->write_count, PADDED_ACCESSES));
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
    kept->adds_to_control = timing->barriers[EVENT_WRITE] == UNIT_COUNTER || timing->listed_waits ||
                            timing->counted_barrier != NO_BARRIER;
    kept->next = memo->timing;
    return memo->timing = kept;
}

static inline const TimingMemo *find_timing(const Memo *memo, unsigned key) {
    const TimingMemo *kept = memo->timing;
    while (kept && __builtin_expect((kept->key ^ key) & kept->key_mask, false))
        kept = kept->next;
    return kept;
}

// The timing of the instruction's shape, with the instruction's own registers.
__attribute__((noinline)) static const TimingMemo *adapt_timing(const Kernel *kernel, int32_t index,
                                                                Memo *memo) {
    const TimingMemo *general = find_timing(memo->shape, traits_key(&kernel->code.items[index]));
    general = general ? general : remember_timing(kernel, index, memo->shape);
    unsigned read_count = general->timing.read_count, count = read_count + general->timing.write_count;
    if (count != memo->read_count + memo->write_count) // some accesses are no uses
        return remember_timing(kernel, index, memo);
    TimingMemo *kept = new_timing_memo(kernel->arena, PADDED_ACCESSES);
    memcpy(kept, general, offsetof(TimingMemo, uses) + (READ_GROUP + PADDED_ACCESSES + 1) * sizeof(Use));
    Use *uses = kept->uses + READ_GROUP;
    uint64_t read_filter = 0, write_filter = 0;
    // Whole groups, since the end of a loop over so few is mispredicted.
    _Static_assert(PADDED_ACCESSES % READ_GROUP == 0, "the last group must be readable");
    for (unsigned group = 0; group < count; group += READ_GROUP)
        for (unsigned member = 0; member < READ_GROUP; member++) {
            unsigned i = group + member;
            uint64_t filter = location_filter(uses[i].location = memo->accesses[i].location);
            uint64_t is_read = -(uint64_t)(i < read_count), is_use = -(uint64_t)(i < count);
            read_filter |= filter & is_read;
            write_filter |= filter & (is_use ^ is_read);
        }
    uses[count].location = UNUSED_WRITE;
    kept->timing.reads = uses;
    kept->timing.writes = uses + read_count;
    kept->timing.read_filter = read_filter;
    kept->timing.write_filter = write_filter;
    kept->next = memo->timing;
    return memo->timing = kept;
}

static inline const TimingMemo *timing_memo(const Kernel *kernel, Instruction *instruction) {
    Memo *memo = instruction->memo ? instruction->memo : memo_build(kernel->arena, instruction);
    const TimingMemo *kept = find_timing(memo, traits_key(instruction));
    if (kept)
        return kept;
    return (memo->has_shape ? adapt_timing
                            : remember_timing)(kernel, (int32_t)(instruction - kernel->code.items), memo);
}

static void read_count_left(const Instruction *instruction, Timing *timing) {
    if (timing->counted_barrier != NO_BARRIER)
        timing->count_left = instruction->operands[count_operand(instruction)].value;
}

static void read_unusual_control(const Instruction *instruction, const Timing *kept, Timing *timing) {
    for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
        if (timing->barriers[kind] >= SCOREBOARD_BARRIERS || kept->barriers[kind] == UNIT_COUNTER)
            timing->barriers[kind] = kept->barriers[kind];
    timing->waits |= timing->listed_waits;
    read_count_left(instruction, timing);
}

static Timing *build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end, bool lenient) {
    Timing *timings = NEW_RAW(arena, Timing, end - first), *timings_end = timings + (end - first);
    if (first == end)
        return timings;
    Instruction *instruction = &kernel->code.items[first];
    if (kernel->arch->family < FAMILY_MAXWELL) {
        for (Timing *timing = timings; timing < timings_end; timing++, instruction++) {
            *timing = timing_memo(kernel, instruction)->timing;
            timing->stall = stall_cycles(kernel->arch, instruction->control);
            read_count_left(instruction, timing);
        }
        return timings;
    }
    const StallTable *stalls = stall_table(kernel->arch, lenient);
    for (Timing *timing = timings; timing < timings_end; timing++, instruction++) {
        const TimingMemo *kept = timing_memo(kernel, instruction);
        const Control *control = &instruction->control;
        *timing = kept->timing;
        timing->stall = (*stalls)[control->no_yield & 1][control->stall & 15];
        uint8_t on_read = timing->barriers[EVENT_READ] = control->read_barrier;
        uint8_t on_write = timing->barriers[EVENT_WRITE] = control->write_barrier;
        timing->waits = control->wait_mask;
        // A field can hold one more number than there are barriers.
        if (__builtin_expect(kept->adds_to_control || on_read == SCOREBOARD_BARRIERS ||
                                 on_write == SCOREBOARD_BARRIERS,
                             false))
            read_unusual_control(instruction, &kept->timing, timing);
    }
    return timings;
}

Timing *timings_build(Arena *arena, const Kernel *kernel, int32_t first, int32_t end) {
    return build(arena, kernel, first, end, false);
}

Timing *timings_build_lenient(Arena *arena, const Kernel *kernel) {
    return build(arena, kernel, 0, (int32_t)kernel->code.count, true);
}

bool block_changed(const Kernel *kernel, const Block *block) {
    for (int32_t index = block->first; index < block->end; index++)
        if (is_marked(&kernel->code.items[index]))
            return true;
    // After a jump, a deleted instruction was never this block's.
    return (size_t)block->end < kernel->code.count && !ends_block(&kernel->code.items[block->end - 1]) &&
           kernel->code.items[block->end].marks & INSTRUCTION_AFTER_GAP;
}
