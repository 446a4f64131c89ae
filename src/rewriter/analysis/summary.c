#include "rewriter/analysis/summary.h"

#include "rewriter/target/memory.h"
#include "rewriter/target/sensitivity.h"

static bool is_ordered_access(const Instruction *instruction) {
    MemoryAccess access;
    Unit unit = instruction->form->unit;
    return unit == UNIT_ATOMIC ||
           (unit == UNIT_LOAD && describe_access(instruction, &access) && !access.is_weak);
}

static void summarise(const Kernel *kernel, int32_t index, const Read *reads, const Known *known,
                      Summary *summary) {
    const Instruction *instruction = &kernel->code.items[index];
    const Memo *memo = memo_of(kernel, index);
    Operation *operation = &summary->operation;
    *summary = (Summary){.has_effect = !has_no_effect(instruction),
                         .is_ordered = is_ordered_access(instruction),
                         .demands = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}};
    summary->uses_constants = describe_operation(kernel, index, reads, known, operation);
    summary->is_traced = summary->uses_constants || operation->kind != OPERATION_OTHER ||
                         operation->input_count || operation->result_width < 32;
    if (operation->drops_bits && (operation->kind == OPERATION_OTHER || operation->result_width == 32))
        for (unsigned i = 0; i < USUAL_READS && i < memo->read_count; i++)
            summary->demands[i] =
                operand_sensitivity(operation, memo->accesses[i].operand, i + 1, UINT32_MAX);
    for (unsigned i = 0; i < MAX_INPUTS; i++) {
        ValueId *value = &operation->inputs[i].value;
        bool is_read = *value && !is_bank_word(*value);
        summary->is_read[i] = (int8_t)-is_read;
        summary->reads[i] = is_read ? (uint8_t)(*value - 1) : 0;
        *value = is_read ? 0 : *value;
    }
}

#define OPAQUE(...)                                                                                          \
    { __VA_ARGS__, .demands = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}, .operation.result_width = 32 }

const Summary *summary_build(const Kernel *kernel, int32_t index) {
    // Most instructions share these two, which therefore stay in the cache.
    static const Summary opaque[] = {OPAQUE(.has_effect = false), OPAQUE(.has_effect = true)};
    Memo *memo = memo_of(kernel, index);
    Summary summary;
    summarise(kernel, index, NULL, NULL, &summary);
    return memo->operation = summary.is_traced || summary.is_ordered
                                 ? arena_copy(memo->arena, &summary, sizeof summary)
                                 : &opaque[summary.has_effect];
}

const Summary *summary_with_constants(Arena *arena, const Values *values, const Known *known, int32_t index) {
    Summary *summary = NEW_RAW(arena, Summary, 1);
    summarise(values->kernel, index, reads_of(values, index), known, summary);
    return summary;
}
