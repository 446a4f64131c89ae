#include "rewriter/codegen/lower.h"

#include "rewriter/codegen/check.h"
#include "rewriter/codegen/emit.h"
#include "rewriter/codegen/redundant_moves.h"
#include "rewriter/codegen/select.h"
#include "rewriter/codegen/spill_code.h"

static bool allocate_and_check(Function *function, const LoweringOptions *options, Allocation *allocation,
                               Error *error) {
    Arena *scratch = arena_child(function->arena);
    const Intent *intent = record_intent(scratch, function);
    bool is_sound = allocate_registers(function, options, allocation, error) &&
                    check_against_intent(scratch, intent, function, allocation, error);
    arena_free(scratch);
    return is_sound;
}

bool lower_function(Function *function, const LoweringOptions *options, Kernel *kernel, Error *error) {
    Allocation allocation;
    if (!select_instructions(function, error) || !allocate_and_check(function, options, &allocation, error))
        return false;
    lower_copies(function, options, &allocation);
    if (options->coalesces && !allocation.slot_count)
        remove_redundant_moves(function, &allocation);
    return emit_kernel(function, &allocation, kernel, error);
}
