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
};

static inline void add_range(Accesses *accesses, unsigned flags, unsigned operand, OperandKind file,
                             unsigned number, unsigned width) {
    int count = MIN((int)width, files[file].limit - (int)number);
    if (count <= 0)
        return;
    LocationRange range = {files[file].first + number, count, operand};
    if (flags & OPERAND_READ) {
        accesses->reads[accesses->read_count++] = range;
        accesses->location_count += range.count;
    }
    if (flags & OPERAND_WRITTEN) {
        accesses->writes[accesses->write_count++] = range;
        accesses->location_count += range.count;
    }
}

static void add_operand(Accesses *accesses, const Operand *operand, unsigned number) {
    if (operand->kind == OPERAND_CONSTANT || operand->kind == OPERAND_MEMORY) {
        add_range(accesses, OPERAND_READ, number, OPERAND_REGISTER, operand->reg, operand->width);
        add_range(accesses, OPERAND_READ, number, OPERAND_UNIFORM, operand->ureg, operand->ureg_width);
        add_range(accesses, OPERAND_READ, number, OPERAND_UNIFORM, operand->descriptor, 2);
    } else if (operand->kind == OPERAND_PREDICATES || operand->kind == OPERAND_UNIFORM_PREDICATES) {
        OperandKind file =
            operand->kind == OPERAND_PREDICATES ? OPERAND_PREDICATE : OPERAND_UNIFORM_PREDICATE;
        for (unsigned predicate = 0; predicate < PT; predicate++)
            if (operand->width && operand->value >> predicate & 1)
                add_range(accesses, operand->flags, number, file, predicate, 1);
    } else {
        add_range(accesses, operand->flags, number, operand->kind, operand->reg, operand->width);
    }
}

void instruction_accesses(const Instruction *instruction, Accesses *accesses) {
    accesses->read_count = accesses->write_count = accesses->location_count = 0;
    if (instruction->form)
        add_range(accesses, OPERAND_READ, GUARD_OPERAND,
                  instruction->form->uniform_guard ? OPERAND_UNIFORM_PREDICATE : OPERAND_PREDICATE,
                  instruction->guard, 1);
    for (unsigned i = 0; i < instruction->operand_count; i++)
        add_operand(accesses, &instruction->operands[i], i);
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
