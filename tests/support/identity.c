#include "support/identity.h"

#include "program/layout.h"
#include "program/read.h"
#include "rewriter/codegen/lower.h"
#include "rewriter/lift/lift.h"
#include "timing/timing.h"

static bool is_unmarked(const Kernel *kernel, Error *cause) {
    VEC_EACH (instruction, &kernel->code)
        if (is_marked(instruction))
            return FAIL(cause, SASSFIX_UNSUPPORTED, "instruction %td, %s, has changed",
                        instruction - kernel->code.items, opcode_name(instruction->opcode));
    return true;
}

Identity lift_and_lower(Arena *arena, int sm, const CubinFunction *function, Error *cause) {
    Kernel source, lowered;
    Cfg cfg;
    Function *lifted;
    FunctionUpdate update;
    if (!kernel_read(arena, arch_find(sm), function, &source, cause) ||
        !cfg_build(arena, &source, &cfg, cause))
        return IDENTITY_UNTESTED;
    if (!lift_function(arena, &source, &cfg, &lifted, cause) ||
        !lower_function(lifted, &(LoweringOptions){0}, &lowered, cause) || !is_unmarked(&lowered, cause) ||
        !kernel_layout(arena, &lowered, &update, cause))
        return IDENTITY_BROKEN;
    if (update.code.size == function->code.size &&
        !memcmp(update.code.data, function->code.data, update.code.size))
        return IDENTITY_HOLDS;
    error_set(cause, SASSFIX_UNSUPPORTED, "its bytes differ");
    return IDENTITY_BROKEN;
}
