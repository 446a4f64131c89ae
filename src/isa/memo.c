#include "isa/memo.h"

static inline Access *spell_out(const Instruction *instruction, const LocationRange *ranges, unsigned count,
                                Memo *memo, Access *next) {
    for (const LocationRange *range = ranges; range < ranges + count; range++) {
        *next++ = (Access){range->first, range->operand, 0};
        if (range->first >= LOCATION_PREDICATE)
            continue;
        const Operand *operand = &instruction->operands[range->operand];
        bool is_general = range->first < LOCATION_UNIFORM;
        memo->register_end = MAX(memo->register_end, (operand->reg + operand->width) * is_general);
        bool is_updated = operand->flags & OPERAND_READ && operand->flags & OPERAND_WRITTEN;
        if (range->count == 1 && operand->width == 1 && !is_updated &&
            !is_tied_to_result(instruction, range->operand))
            continue;
        for (unsigned part = 1; part < range->count; part++)
            *next++ = (Access){range->first + part, range->operand, part};
        memo->has_odd_tuple |= range->first & odd_tuple_bits(operand->width);
        memo->ties_registers |= is_general;
    }
    return next;
}

Memo *memo_build(Arena *arena, Instruction *instruction) {
    Accesses ranges;
    instruction_accesses(instruction, &ranges);
    Memo *memo = arena_alloc_raw(arena, 1,
                                 sizeof *memo + MAX(ranges.location_count, PADDED_ACCESSES) * sizeof(Access));
    *memo = (Memo){.arena = arena};
    memset(memo->accesses, 0, PADDED_ACCESSES * sizeof(Access));
    Access *writes = spell_out(instruction, ranges.reads, ranges.read_count, memo, memo->accesses);
    spell_out(instruction, ranges.writes, ranges.write_count, memo, writes);
    memo->read_count = (uint16_t)(writes - memo->accesses);
    memo->write_count = (uint16_t)(ranges.location_count - memo->read_count);
    for (unsigned i = 0; i < instruction->operand_count; i++)
        memo->reads_bank |= instruction->operands[i].kind == OPERAND_CONSTANT;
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
