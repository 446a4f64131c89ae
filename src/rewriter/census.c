#include "rewriter/census.h"

static const uint16_t *opcodes_of(Rewriter *rewriter) {
    if (!rewriter->opcodes) {
        const Instructions *code = &rewriter->kernel->code;
        uint16_t *opcodes = NEW_RAW(rewriter->scratch, uint16_t, code->count);
        for (size_t index = 0; index < code->count; index++)
            opcodes[index] = code->items[index].opcode;
        rewriter->opcodes = opcodes;
    }
    return rewriter->opcodes;
}

uint32_t count_with_opcode(Rewriter *rewriter, Opcode opcode) {
    const uint16_t *opcodes = opcodes_of(rewriter);
    uint32_t count = 0;
    for (size_t index = 0; index < rewriter->kernel->code.count; index++)
        count += opcodes[index] == (uint16_t)opcode;
    return count;
}

Indices find_with_opcode(Rewriter *rewriter, Opcode opcode) {
    size_t count = count_with_opcode(rewriter, opcode);
    int32_t *found = NEW_RAW(rewriter->scratch, int32_t, count);
    const uint16_t *opcodes = rewriter->opcodes;
    for (size_t index = 0, next = 0; next < count; index++) {
        found[next] = (int32_t)index;
        next += opcodes[index] == opcode;
    }
    return (Indices){found, count, count};
}

Indices find_traced_results(Rewriter *rewriter) {
    if (!rewriter->traced.items) {
        const Analysis *analysis = rewriter->analysis;
        int32_t *found = NEW_RAW(rewriter->scratch, int32_t, rewriter->kernel->code.count);
        size_t count = 0;
        for (size_t index = 0, end = rewriter->kernel->code.count; index < end; index++) {
            found[count] = (int32_t)index;
            count += has_traced_result(analysis, (int32_t)index) & analysis->needed[index];
        }
        rewriter->traced = (Indices){found, count, count};
    }
    return rewriter->traced;
}
