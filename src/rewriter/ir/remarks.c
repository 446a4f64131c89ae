#include "rewriter/ir/remarks.h"

// A new instruction is placed at the next one of the compiler's.
static uint32_t offset_of(const Inst *inst) {
    while (inst && !inst->origin)
        inst = inst->next;
    return inst ? inst->origin->origin : 0;
}

Finding *add_remark(Remarks *remarks, Pass pass, const Inst *inst, const char *fault,
                    const char *source_fix) {
    VEC_PUSH(remarks->arena, &remarks->findings,
             (Finding){pass, offset_of(inst), fault, .outcome = "", .source_fix = source_fix});
    return &remarks->findings.items[remarks->findings.count - 1];
}

bool remark_on_changes(Remarks *remarks, Pass pass, Changes changes, const char *verb, const char *fault,
                       const char *source_fix) {
    if (!changes.count)
        return false;
    Finding *finding = add_remark(remarks, pass, changes.first, fault, source_fix);
    finding->fixed = true;
    finding->outcome = arena_printf(remarks->arena, "%s %zu instruction%s", verb, changes.count,
                                    changes.count == 1 ? "" : "s");
    return true;
}
