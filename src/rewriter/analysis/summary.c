#include "rewriter/analysis/summary.h"

#include "rewriter/target/memory.h"
#include "rewriter/target/sensitivity.h"

static unsigned flags_of(const Kernel *kernel, int32_t index, const Memo *memo) {
    const Instruction *instruction = &kernel->code.items[index];
    // With no result at all it is there for its timing, or to work round the hardware.
    if (is_pure(instruction))
        return memo->write_count ? 0 : SUMMARY_FIXED;
    MemoryAccess access;
    Unit unit = instruction->form->unit;
    bool is_ordered = unit == UNIT_ATOMIC ||
                      (unit == UNIT_LOAD && describe_access(instruction, &access) && !access.is_weak);
    return (memo->write_count && has_no_effect(instruction) ? 0 : SUMMARY_FIXED) |
           (is_ordered ? SUMMARY_ORDERED : 0) | (leaves_section(kernel, index) ? SUMMARY_LEAVES : 0);
}

static void add_demands(const Memo *memo, Summary *summary) {
    const Operation *operation = &summary->operation;
    bool is_described =
        operation->drops_bits && (operation->kind == OPERATION_OTHER || operation->result_width == 32);
    // A carry, a predicate or an upper word depends on the inputs in ways that are not described.
    bool has_other_result =
        (memo->write_count > 1 && is_described) ||
        (memo->write_count && memo->accesses[memo->read_count].location >= LOCATION_PREDICATE);
    summary->is_usual = memo->read_count <= USUAL_READS && !(operation->input_count && has_other_result);
    summary->irrelevant = operation->input_count ? 0 : UINT32_MAX;
    for (unsigned i = 0; i < USUAL_READS; i++)
        summary->demands[i] = -(uint32_t)(i < memo->read_count);
    for (unsigned i = 0; is_described && i < USUAL_READS && i < memo->read_count; i++)
        summary->demands[i] = operand_sensitivity(operation, memo->accesses[i].operand, i + 1, UINT32_MAX);
}

static void separate_reads(Summary *summary) {
    for (unsigned i = 0; i < MAX_INPUTS; i++) {
        ValueId *value = &summary->operation.inputs[i].value,
                is_read = -(ValueId)(*value - 1 < FIRST_BANK_WORD - 1);
        summary->is_read[i] = (int8_t)is_read;
        summary->reads[i] = (uint8_t)((*value - 1) & is_read);
        *value &= ~is_read;
    }
}

#define ALL_BITS_IF(condition) ((condition) ? UINT32_MAX : 0)
#define OPAQUE(flag, reads)                                                                                  \
    {                                                                                                        \
        .flags = (flag), .is_usual = (reads) <= USUAL_READS,                                                 \
        .demands = {ALL_BITS_IF((reads) > 0), ALL_BITS_IF((reads) > 1), ALL_BITS_IF((reads) > 2),            \
                    ALL_BITS_IF((reads) > 3)},                                                               \
        .irrelevant = UINT32_MAX, .operation.result_width = 32                                               \
    }
#define OPAQUE_WITH(reads)                                                                                   \
    { OPAQUE(0, reads), OPAQUE(SUMMARY_FIXED, reads) }

static const Summary *summarise(Arena *arena, const Kernel *kernel, int32_t index, const Read *reads,
                                const Known *known) {
    // Most instructions share these, which therefore stay in the cache.
    static const Summary opaque[USUAL_READS + 2][2] = {OPAQUE_WITH(0), OPAQUE_WITH(1), OPAQUE_WITH(2),
                                                       OPAQUE_WITH(3), OPAQUE_WITH(4), OPAQUE_WITH(5)};
    const Memo *memo = memo_of(kernel, index);
    Operation operation;
    bool uses_constants = describe_operation(kernel, index, reads, known, &operation),
         is_traced = uses_constants | (operation.kind != OPERATION_OTHER) | (operation.input_count > 0) |
                     (operation.result_width < 32);
    unsigned flags = flags_of(kernel, index, memo) | (uses_constants ? SUMMARY_USES_CONSTANTS : 0);
    if (!is_traced && flags <= SUMMARY_FIXED)
        return &opaque[MIN(memo->read_count, USUAL_READS + 1)][flags];
    Summary *summary = NEW_RAW(arena, Summary, 1);
    summary->flags = (uint8_t)flags;
    summary->is_traced = is_traced;
    summary->is_copy = operation.kind == OPERATION_SUM && operation.input_count == 1 &&
                       operation.result_width == 32 && !operation.inputs[0].negated;
    summary->operation = operation;
    add_demands(memo, summary);
    separate_reads(summary);
    return summary;
}

const Summary *summary_build(const Kernel *kernel, int32_t index) {
    Memo *memo = memo_of(kernel, index);
    // It tells reads by their places, so it is the same for every instruction of one shape.
    Memo *owner = memo->has_shape ? memo->shape : memo;
    if (!owner->operation)
        owner->operation = summarise(owner->arena, kernel, index, NULL, NULL);
    return memo->operation = owner->operation;
}

const Summary *summary_with_constants(Arena *arena, const Values *values, const Known *known, int32_t index) {
    return summarise(arena, values->kernel, index, reads_of(values, index), known);
}
