#include "rewriter/remarks.h"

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
