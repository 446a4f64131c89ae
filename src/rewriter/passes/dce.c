// Dead code elimination.
#include "rewriter/passes/pass.h"

static bool is_unused(const Inst *inst) {
    EACH_RESULT (result, inst)
        if (result->uses)
            return false;
    return inst->op != IR_PHI && is_removable(inst);
}

// Dead code that only feeds itself round a loop has none, and is reported at the start.
static const Inst *first_unused(const Function *function) {
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (is_unused(inst))
                return inst;
    return NULL;
}

bool pass_dce(Function *function, const Target *target, Remarks *remarks) {
    (void)target;
    Changes changes = {.first = first_unused(function)};
    changes.count = remove_dead_code(function);
    return remark_on_changes(remarks, PASS_DCE, changes, "removed", "values are computed and never used",
                             "drop the unused values, or the `volatile` of the assembly that makes them");
}
