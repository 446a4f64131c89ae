// Finds reuse flags that keep a stale value, and registers that are misaligned or beyond the kernel's count.
#include "timing/reuse.h"
#include "validator/hazards/checker.h"

static void check_reuse(Checker *checker, const Block *block, int32_t index) {
    const Instruction *instruction = &checker->kernel->code.items[index];
    for (unsigned slot = 1; slot <= instruction->control.reuse; slot *= 2) {
        if (!(instruction->control.reuse & slot))
            continue;
        Reuse reuse = follow_reuse(checker->kernel, checker->timings, index, block->end, slot);
        if (reuse.reader >= 0 && reuse.writer >= 0)
            checker_report(checker, HAZARD_REUSE, reuse.reader, "reuses the R%u of %s, which %s overwrites",
                           reuse.reg, checker_name(checker, index), checker_name(checker, reuse.writer));
    }
}

static void check_registers(Checker *checker, int32_t index, uint32_t register_count) {
    const Instruction *instruction = &checker->kernel->code.items[index];
    // A return names a pair for its address, of which the compiler counts only the first.
    uint32_t count = instruction->opcode == OP_RET ? 0 : register_count;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool uniform = operand->kind == OPERAND_UNIFORM;
        bool general = operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_MEMORY ||
                       operand->kind == OPERAND_CONSTANT;
        if (!operand->width || !(uniform || general) || operand->reg == (uniform ? URZ : RZ))
            continue;
        unsigned alignment = operand->width > 2 ? 4 : operand->width;
        if (operand->reg % alignment && !(instruction->form->operands[i]->style & STYLE_UNALIGNED))
            checker_report(checker, HAZARD_REGISTERS, index,
                           "uses %u registers from %sR%u, which is not a multiple of %u", operand->width,
                           uniform ? "U" : "", operand->reg, alignment);
        unsigned end = operand->reg + operand->width;
        // Bare code has no count.
        if (general && count && end + checker->kernel->arch->reserved_registers > count)
            checker_report(checker, HAZARD_REGISTERS, index,
                           "uses R%u, which needs a register count of %u, but the count is %u", end - 1,
                           end + checker->kernel->arch->reserved_registers, count);
    }
}

// A kernel may ask for more registers while it runs.
static uint32_t largest_register_count(const Kernel *kernel) {
    uint32_t count = kernel->resources.registers;
    VEC_EACH (instruction, &kernel->code)
        if (instruction->opcode == OP_USETMAXREG)
            count = MAX(count, instruction->operands[instruction->operand_count - 1].value);
    return count;
}

void check_operands(Checker *checker) {
    uint32_t register_count = largest_register_count(checker->kernel);
    VEC_EACH (block, &checker->cfg->blocks)
        for (int32_t index = block->first; block->reachable && index < block->end; index++) {
            check_reuse(checker, block, index);
            check_registers(checker, index, register_count);
        }
}
