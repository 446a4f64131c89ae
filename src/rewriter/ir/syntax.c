#include "rewriter/ir/syntax.h"

#include "rewriter/ir/builder.h"

const char *const effect_names[] = {"reads",   "writes", "orders", "convergent",
                                    "control", "pinned", "stack",  NULL};
const char *const condition_names[] = {"never", "lt", "eq", "le", "gt", "ne", "ge", "always", NULL};
static const char *const join_names[] = {"and", "or", "xor", NULL};
static const char *const unit_names[] = {"slow", "fast", NULL};
static const char *const rounding_names[] = {
    [ROUNDS_DOWN] = "down", [ROUNDS_UP] = "up", [ROUNDS_TOWARDS_ZERO] = "towards_zero", NULL};
static const char *const special_names[] = {"thread_x", "thread_y", "thread_z",     "lane", "block_x",
                                            "block_y",  "block_z",  "cluster_rank", NULL};
const char *const space_names[] = {"generic", "global", "shared", "local", "constant", NULL};
const char *const file_names[] = {"R", "P", "UR", "UP", "CC", "B", NULL};

_Static_assert(COUNT_OF(special_names) == SPECIAL_COUNT + 1, "each special register needs a name");

const char *const *control_names(Op op) {
    static const char *const *const names[IR_OP_COUNT] = {[IR_COMPARE] = join_names,
                                                          [IR_TO_FLOAT] = unit_names,
                                                          [IR_ROUNDED_TO_FLOAT] = rounding_names,
                                                          [IR_SPECIAL] = special_names};
    return names[op];
}

uint8_t implied_effects(const Inst *inst) {
    if (is_access(inst))
        return access_effects(inst->op, &inst->memory);
    return inst->op == IR_BRANCH ? EFFECT_CONTROL | EFFECT_ORDERS : inst->op == IR_ENTRY ? EFFECT_PINNED : 0;
}

unsigned find_named_ranges(const Instruction *instruction, NamedRange ranges[static 2 * MAX_RANGES]) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    unsigned count = 0;
    for (unsigned number = 0; number < instruction->operand_count; number++) {
        const Operand *operand = &instruction->operands[number];
        if (operand->kind >= OPERAND_CONDITION_CODE)
            continue;
        unsigned first = count;
        for (const LocationRange *read = accesses.reads; read < accesses.reads + accesses.read_count;
             read++) {
            if (read->operand != number)
                continue;
            ranges[count++] = (NamedRange){*read, false};
            if (count > first + 1 && read->first == LOCATION_UNIFORM + operand->descriptor) { // printed first
                memmove(ranges + first + 1, ranges + first, (count - first - 1) * sizeof *ranges);
                ranges[first].range = *read;
            }
        }
        for (unsigned i = 0; count == first && i < accesses.write_count; i++)
            if (accesses.writes[i].operand == number)
                ranges[count++] = (NamedRange){accesses.writes[i], true};
    }
    return count;
}
