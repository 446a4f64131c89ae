#include "isa/access.h"

#include <stdio.h>

#include "base/bytes.h"

// `limit` is the file's constant register, which also ends a tuple that would run into it.
static void add_range(Accesses *accesses, unsigned access, unsigned operand, Location file, unsigned number,
                      unsigned width, unsigned limit) {
    if (number >= limit || !width)
        return;
    LocationRange range = {file + number, MIN(width, limit - number), operand};
    if (access & OPERAND_READ)
        accesses->reads[accesses->read_count++] = range;
    if (access & OPERAND_WRITTEN)
        accesses->writes[accesses->write_count++] = range;
}

void instruction_accesses(const Instruction *instruction, Accesses *accesses) {
    accesses->read_count = accesses->write_count = 0;
    if (instruction->guard != PT && instruction->form)
        add_range(accesses, OPERAND_READ, GUARD_OPERAND,
                  instruction->form->uniform_guard ? LOCATION_UNIFORM_PREDICATE : LOCATION_PREDICATE,
                  instruction->guard, 1, PT);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        unsigned access = operand->flags;
        switch (operand->kind) {
        case OPERAND_REGISTER:
            add_range(accesses, access, i, LOCATION_REGISTER, operand->reg, operand->width, RZ);
            break;
        case OPERAND_UNIFORM:
            add_range(accesses, access, i, LOCATION_UNIFORM, operand->reg, operand->width, URZ);
            break;
        case OPERAND_PREDICATE:
            add_range(accesses, access, i, LOCATION_PREDICATE, operand->reg, operand->width, PT);
            break;
        case OPERAND_UNIFORM_PREDICATE:
            add_range(accesses, access, i, LOCATION_UNIFORM_PREDICATE, operand->reg, operand->width, PT);
            break;
        case OPERAND_BARRIER:
            add_range(accesses, access, i, LOCATION_BARRIER, operand->reg, operand->width, 16);
            break;
        case OPERAND_CONDITION_CODE:
            add_range(accesses, access, i, LOCATION_CONDITION_CODE, 0, operand->width, 1);
            break;
        case OPERAND_CONSTANT:
        case OPERAND_MEMORY:
            add_range(accesses, OPERAND_READ, i, LOCATION_REGISTER, operand->reg, operand->width, RZ);
            add_range(accesses, OPERAND_READ, i, LOCATION_UNIFORM, operand->ureg, operand->ureg_width, URZ);
            add_range(accesses, OPERAND_READ, i, LOCATION_UNIFORM, operand->descriptor, 2, URZ);
            break;
        case OPERAND_PREDICATES:
        case OPERAND_UNIFORM_PREDICATES:
            for (unsigned number = 0; number < PT; number++)
                add_range(accesses, access, i,
                          operand->kind == OPERAND_PREDICATES ? LOCATION_PREDICATE
                                                              : LOCATION_UNIFORM_PREDICATE,
                          number, operand->width && operand->value >> number & 1, PT);
            break;
        default:
            break;
        }
    }
}

const char *location_name(Location location, char buffer[static 8]) {
    static const struct {
        Location first;
        const char *prefix;
    } files[] = {{LOCATION_BARRIER, "B"},
                 {LOCATION_UNIFORM_PREDICATE, "UP"},
                 {LOCATION_PREDICATE, "P"},
                 {LOCATION_UNIFORM, "UR"},
                 {LOCATION_REGISTER, "R"}};
    if (location == LOCATION_CONDITION_CODE)
        return "CC";
    size_t file = 0;
    while (location < files[file].first)
        file++;
    snprintf(buffer, 8, "%s%u", files[file].prefix, (uint8_t)(location - files[file].first));
    return buffer;
}
