#include "isa/memo.h"

static unsigned count_locations(const LocationRange *ranges, unsigned range_count) {
    unsigned count = 0;
    for (unsigned i = 0; i < range_count; i++)
        count += ranges[i].count;
    return count;
}

static inline void spell_out(const Instruction *instruction, const LocationRange *ranges,
                             unsigned range_count, Memo *memo, Access *next) {
    for (const LocationRange *range = ranges; range < ranges + range_count; range++) {
        for (unsigned part = 0; part < range->count; part++)
            *next++ = (Access){range->first + part, range->operand, part};
        if (range->first >= LOCATION_PREDICATE)
            continue;
        const Operand *operand = &instruction->operands[range->operand];
        memo->has_odd_tuple |= range->first & (operand->width > 2 ? 3 : operand->width > 1);
        if (range->first >= LOCATION_UNIFORM)
            continue;
        memo->register_end = MAX(memo->register_end, operand->reg + operand->width);
        memo->ties_registers |=
            range->count > 1 || (operand->flags & OPERAND_READ && operand->flags & OPERAND_WRITTEN);
    }
}

Memo *memo_build(Arena *arena, Instruction *instruction) {
    Accesses ranges;
    instruction_accesses(instruction, &ranges);
    unsigned reads = count_locations(ranges.reads, ranges.read_count),
             writes = count_locations(ranges.writes, ranges.write_count);
    Memo *memo = arena_alloc_raw(arena, 1, sizeof *memo + (reads + writes) * sizeof(Access));
    *memo = (Memo){.read_count = reads, .write_count = writes};
    spell_out(instruction, ranges.reads, ranges.read_count, memo, memo->accesses);
    spell_out(instruction, ranges.writes, ranges.write_count, memo, memo->accesses + reads);
    return instruction->memo = memo;
}

uint32_t kernel_register_count(const Kernel *kernel) {
    uint32_t count = 0;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        uint32_t end = memo_of(kernel, index)->register_end;
        count = MAX(count, end);
    }
    return count ? count + kernel->arch->reserved_registers : 0;
}
