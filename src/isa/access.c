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

// It writes the range to both lists and then decides which keep it, as that takes no branch.
static inline void add_range(Accesses *accesses, unsigned access, unsigned operand, OperandKind file,
                             unsigned number, unsigned width) {
    int count = MIN((int)width, files[file].limit - (int)number);
    access &= -(unsigned)(count > 0);
    LocationRange *read = accesses->reads + accesses->read_count,
                  *write = accesses->writes + accesses->write_count;
    read->first = write->first = files[file].first + number;
    read->count = write->count = count;
    read->operand = write->operand = operand;
    bool reads = access & OPERAND_READ, writes = access & OPERAND_WRITTEN;
    accesses->read_count += reads;
    accesses->write_count += writes;
    accesses->location_count += (unsigned)count * (reads + writes);
}

static void add_uniform_address(Accesses *accesses, const Operand *operand, unsigned number) {
    add_range(accesses, OPERAND_READ, number, OPERAND_UNIFORM, operand->ureg, operand->ureg_width);
    add_range(accesses, OPERAND_READ, number, OPERAND_UNIFORM, operand->descriptor, 2);
}

static void add_predicates(Accesses *accesses, const Operand *operand, unsigned number) {
    OperandKind file = operand->kind == OPERAND_PREDICATES ? OPERAND_PREDICATE : OPERAND_UNIFORM_PREDICATE;
    for (unsigned predicate = 0; predicate < PT; predicate++)
        add_range(accesses, operand->flags, number, file, predicate,
                  operand->width && operand->value >> predicate & 1);
}

void instruction_accesses(const Instruction *instruction, Accesses *accesses) {
    accesses->read_count = accesses->write_count = accesses->location_count = 0;
    if (instruction->form)
        add_range(accesses, OPERAND_READ, GUARD_OPERAND,
                  instruction->form->uniform_guard ? OPERAND_UNIFORM_PREDICATE : OPERAND_PREDICATE,
                  instruction->guard, 1);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool is_address = operand->kind == OPERAND_CONSTANT || operand->kind == OPERAND_MEMORY;
        add_range(accesses, is_address ? OPERAND_READ : operand->flags, i, operand->kind, operand->reg,
                  operand->width);
        if ((operand->ureg & operand->descriptor) != URZ && is_address)
            add_uniform_address(accesses, operand, i);
        if (operand->kind >= OPERAND_PREDICATES)
            add_predicates(accesses, operand, i);
    }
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
