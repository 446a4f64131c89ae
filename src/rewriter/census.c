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

void link_reads(const Values *values, int32_t first, int32_t end, ReadLists lists) {
    const Read *reads = values->reads.items;
    for (uint32_t at = values->first_read[first], last = values->first_read[end]; at < last; at++) {
        uint32_t *latest = &lists.last[reads[at].value];
        lists.before[at] = *latest;
        *latest = at + 1;
    }
}

ReadLists list_all_reads(Rewriter *rewriter) {
    if (!rewriter->reads.last) {
        const Values *values = &rewriter->analysis->values;
        rewriter->reads = empty_read_lists(rewriter->scratch, values);
        link_reads(values, 0, (int32_t)rewriter->kernel->code.count, rewriter->reads);
    }
    return rewriter->reads;
}
