#include "rewriter/target/fences.h"

const Inst *find_last_fence(const Function *function) {
    static const Opcode fences[] = {OP_BAR, OP_MEMBAR, OP_FENCE, OP_CCTL, OP_UCGABAR_ARV, OP_UCGABAR_WAIT};
    const Inst *last = NULL;
    EACH_BLOCK_OF (block, function->blocks)
        EACH_INST (inst, block)
            for (size_t i = 0; inst->op == IR_OPAQUE && i < COUNT_OF(fences); i++)
                last = inst->machine->opcode == fences[i] ? inst : last;
    return last;
}
