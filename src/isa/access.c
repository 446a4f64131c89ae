#include "isa/access.h"

#include <stdio.h>

#include "base/bytes.h"

// `limit` is the file's constant register, which also ends a tuple that would run into it.
static const struct {
    Location first;
    uint8_t limit;
} files[OPERAND_UNIFORM_PREDICATES + 1] = {
    [OPERAND_REGISTER] = {LOCATION_REGISTER, RZ},
    [OPERAND_UNIFORM] = {LOCATION_UNIFORM, URZ},
    [OPERAND_PREDICATE] = {LOCATION_PREDICATE, PT},
    [OPERAND_UNIFORM_PREDICATE] = {LOCATION_UNIFORM_PREDICATE, PT},
    [OPERAND_BARRIER] = {LOCATION_BARRIER, LOCATION_COUNT - LOCATION_BARRIER},
    [OPERAND_CONDITION_CODE] = {LOCATION_CONDITION_CODE, 1},
    [OPERAND_CONSTANT] = {LOCATION_REGISTER, RZ},
    [OPERAND_MEMORY] = {LOCATION_REGISTER, RZ},
};

// The ends of the two lists. Kept apart from them, it stays in registers.
typedef struct {
    LocationRange *read, *write;
    unsigned location_count;
} Ends;

// It writes the range to both lists and then decides which keep it, as that takes no branch.
static inline void add_range(Ends *ends, unsigned access, unsigned operand, OperandKind file, unsigned number,
                             unsigned width) {
    int count = MIN((int)width, files[file].limit - (int)number);
    access &= -(unsigned)(count > 0);
    ends->read->first = ends->write->first = files[file].first + number;
    ends->read->count = ends->write->count = count;
    ends->read->operand = ends->write->operand = operand;
    bool reads = access & OPERAND_READ, writes = access & OPERAND_WRITTEN;
    ends->read += reads;
    ends->write += writes;
    ends->location_count += (unsigned)count * (reads + writes);
}

static inline void add_uniform_address(Ends *ends, const Operand *operand, unsigned number) {
    add_range(ends, OPERAND_READ, number, OPERAND_UNIFORM, operand->ureg, operand->ureg_width);
    add_range(ends, OPERAND_READ, number, OPERAND_UNIFORM, operand->descriptor, 2);
}

static inline void add_predicates(Ends *ends, const Operand *operand, unsigned number) {
    OperandKind file = operand->kind == OPERAND_PREDICATES ? OPERAND_PREDICATE : OPERAND_UNIFORM_PREDICATE;
    for (unsigned predicate = 0; predicate < PT; predicate++)
        add_range(ends, operand->flags, number, file, predicate,
                  operand->width && operand->value >> predicate & 1);
}

void instruction_accesses(const Instruction *instruction, Accesses *accesses) {
    Ends ends = {accesses->reads, accesses->writes, 0};
    if (instruction->form)
        add_range(&ends, OPERAND_READ, GUARD_OPERAND,
                  instruction->form->uniform_guard ? OPERAND_UNIFORM_PREDICATE : OPERAND_PREDICATE,
                  instruction->guard, 1);
    for (unsigned i = 0, count = instruction->operand_count; i < count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool is_address = operand->kind == OPERAND_CONSTANT || operand->kind == OPERAND_MEMORY;
        add_range(&ends, is_address ? OPERAND_READ : operand->flags, i, operand->kind, operand->reg,
                  operand->width);
        if ((operand->ureg & operand->descriptor) != URZ && is_address)
            add_uniform_address(&ends, operand, i);
        if (operand->kind >= OPERAND_PREDICATES)
            add_predicates(&ends, operand, i);
    }
    accesses->read_count = (unsigned)(ends.read - accesses->reads);
    accesses->write_count = (unsigned)(ends.write - accesses->writes);
    accesses->location_count = ends.location_count;
}

const char *location_name(Location location, char buffer[static 8]) {
    static const struct {
        Location first;
        const char *prefix;
    } names[] = {{LOCATION_BARRIER, "B"},
                 {LOCATION_UNIFORM_PREDICATE, "UP"},
                 {LOCATION_PREDICATE, "P"},
                 {LOCATION_UNIFORM, "UR"},
                 {LOCATION_REGISTER, "R"}};
    if (location == LOCATION_CONDITION_CODE)
        return "CC";
    size_t file = 0;
    while (location < names[file].first)
        file++;
    snprintf(buffer, 8, "%s%u", names[file].prefix, (uint8_t)(location - names[file].first));
    return buffer;
}
