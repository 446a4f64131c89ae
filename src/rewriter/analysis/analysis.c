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

bool analysis_build(Arena *arena, Kernel *kernel, const Cfg *cfg, Analysis *analysis, Error *error) {
    *analysis = (Analysis){.arena = arena, .kernel = kernel, .cfg = *cfg};
    // Values are numbered for every register at every join, which bounds both time and memory.
    if (analysis->cfg.blocks.count > FIRST_BANK_WORD / LOCATION_COUNT / 2)
        return FAIL(error, SASSFIX_TOO_LARGE, "its %zu basic blocks are past the analysis limit of %d",
                    analysis->cfg.blocks.count, FIRST_BANK_WORD / LOCATION_COUNT / 2);
    values_build(arena, kernel, &analysis->cfg, &analysis->values);
    if (analysis->values.all.count >= FIRST_BANK_WORD)
        return FAIL(error, SASSFIX_TOO_LARGE, "it defines more values than the analysis can number");
    find_provenance(analysis);
    analysis->has_stack_pointer = has_stack_pointer(analysis);
    find_demand(analysis);
    return true;
}

const Operation *operation_of(const Analysis *analysis, ValueId id) {
    if (!id || is_bank_word(id) || value_of(analysis, id)->kind != VALUE_RESULT)
        return NULL;
    int32_t index = value_of(analysis, id)->site;
    return register_result(&analysis->values, index) == id ? &analysis->operations[index] : NULL;
}
