#include "isa/kernel.h"

#include "isa/access.h"

// One past the highest general register in the ranges, or 0.
static uint32_t register_end(const Instruction *instruction, const LocationRange *ranges, unsigned count) {
    uint32_t end = 0;
    for (const LocationRange *range = ranges; range < ranges + count; range++)
        if (range->first < LOCATION_UNIFORM) // by the operand's width, as a range stops short of RZ
            end = MAX(end, (uint32_t)range->first + instruction->operands[range->operand].width);
    return end;
}

uint32_t kernel_register_count(const Kernel *kernel) {
    uint32_t count = 0;
    VEC_EACH (instruction, &kernel->code) {
        Accesses accesses;
        instruction_accesses(instruction, &accesses);
        uint32_t read = register_end(instruction, accesses.reads, accesses.read_count),
                 written = register_end(instruction, accesses.writes, accesses.write_count);
        count = MAX(count, MAX(read, written));
    }
    return count ? count + kernel->arch->reserved_registers : 0;
}
