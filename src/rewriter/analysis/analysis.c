#include "rewriter/analysis/analysis.h"

static bool has_stack_pointer(const Analysis *analysis) {
    const Kernel *kernel = analysis->kernel;
    const Values *values = &analysis->values;
    int slot = values->slot_of[STACK_POINTER];
    if (!kernel->function->is_kernel || kernel->resources.stack_bytes)
        return true;
    if (slot < 0)
        return false;
    for (uint32_t at = values->first_write[slot]; at < values->first_write[slot + 1]; at++) {
        const Operation *operation = operation_of(analysis, values->writes[at]);
        if (operation && operation->input_count &&
            operation->inputs[0].value == bank_word(0, kernel->arch->stack_constant))
            return true;
    }
    return false;
}

// Gives each instruction its summary and its operation, whose inputs have yet to be named. Returns the flags
// that some summary has.
static unsigned gather_summaries(Analysis *analysis, uint32_t *traced_before) {
    const Kernel *kernel = analysis->kernel;
    size_t count = kernel->code.count;
    const Summary **summaries = analysis->summaries = NEW_RAW(analysis->arena, const Summary *, count);
    const Operation **operations = analysis->operations = NEW_RAW(analysis->arena, const Operation *, count);
    bool *fixed = analysis->fixed = NEW_RAW(analysis->arena, bool, count);
    int32_t *traced = NEW_RAW(analysis->arena, int32_t, count);
    uint32_t traced_count = 0;
    unsigned flags = 0;
    const Instruction *instruction = kernel->code.items;
    for (size_t index = 0; index < count; index++, instruction++) {
        const Summary *summary = summaries[index] = summary_of(kernel, (int32_t)index);
        flags |= summary->flags;
        traced_before[index] = traced_count;
        traced[traced_count] = (int32_t)index;
        traced_count += summary->is_traced;
        fixed[index] = (summary->flags & SUMMARY_FIXED) |
                       (instruction->marks & (INSTRUCTION_PINNED | INSTRUCTION_RELOCATED)) |
                       (instruction->target != NO_TARGET);
        operations[index] = &summary->operation;
    }
    traced_before[count] = traced_count;
    analysis->traced = (Indices){traced, traced_count, count};
    static const Operation never_run = {0};
    VEC_EACH (block, &analysis->cfg.blocks)
        for (int32_t index = block->first; !block->reachable && index < block->end; index++)
            operations[index] = &never_run;
    return flags;
}

bool analysis_build(Arena *arena, Kernel *kernel, const Cfg *cfg, Analysis *analysis, Error *error) {
    *analysis = (Analysis){.arena = arena, .kernel = kernel, .cfg = *cfg};
    // Values are numbered for every register at every join, which bounds both time and memory.
    if (analysis->cfg.blocks.count > FIRST_BANK_WORD / LOCATION_COUNT / 2)
        return FAIL(error, SASSFIX_TOO_LARGE, "its %zu basic blocks are past the analysis limit of %d",
                    analysis->cfg.blocks.count, FIRST_BANK_WORD / LOCATION_COUNT / 2);
    uint32_t *traced_before = NEW_RAW(arena, uint32_t, kernel->code.count + 1);
    unsigned flags = gather_summaries(analysis, traced_before);
    values_build(arena, kernel, &analysis->cfg, flags & SUMMARY_LEAVES, &analysis->values);
    if (analysis->values.all.count >= FIRST_BANK_WORD)
        return FAIL(error, SASSFIX_TOO_LARGE, "it defines more values than the analysis can number");
    find_provenance(analysis, traced_before);
    analysis->has_stack_pointer = has_stack_pointer(analysis);
    find_demand(analysis, flags & SUMMARY_ORDERED);
    return true;
}

const Operation *operation_of(const Analysis *analysis, ValueId id) {
    if (!id || is_bank_word(id) || value_of(analysis, id)->kind != VALUE_RESULT)
        return NULL;
    int32_t index = value_of(analysis, id)->site;
    return register_result(&analysis->values, index) == id ? analysis->operations[index] : NULL;
}
