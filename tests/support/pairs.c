#include "support/pairs.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "encoder/parse.h"

#define FIXED(line) {.text = (line)},
#define ASYNCHRONOUS(line) {.text = (line), .asynchronous = true},
static const Port samples[] = {
#include "timing/hardware/instructions.def"
};

// The second instruction's registers move up by `shift`. Those that the two share start at `shared`.
typedef struct {
    const char *prefix;
    Location first;
    unsigned own, shift, shared; // an instruction's own registers are below `own`
} File;

static const File files[] = {{"R", LOCATION_REGISTER, 12, 16, 40},
                             {"UR", LOCATION_UNIFORM, 12, 16, 40},
                             {"P", LOCATION_PREDICATE, 3, 3, 6},
                             {"UP", LOCATION_UNIFORM_PREDICATE, 3, 3, 6}};

Instruction parse_sm90(Arena *arena, const char *text) {
    Instruction instruction;
    Error error;
    if (!parse_instruction(arch_find(90), text, 0, NEW(arena, Parts, 1), &instruction, NULL, &error)) {
        fprintf(stderr, "%s: %s\n", text, error.message);
        abort();
    }
    return instruction;
}

static const File *file_of(Location location) {
    const File *file = files + COUNT_OF(files) - 1;
    while (location < file->first)
        file--;
    return file;
}

static void add_ports(Arena *arena, Ports *ports, const File *file, bool written) {
    for (const Port *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        Instruction instruction = parse_sm90(arena, sample->text);
        Accesses accesses;
        instruction_accesses(&instruction, &accesses);
        const LocationRange *ranges = written ? accesses.writes : accesses.reads;
        for (unsigned i = 0; i < (written ? accesses.write_count : accesses.read_count); i++) {
            unsigned number = ranges[i].first - file->first;
            bool in_mask = ranges[i].operand != GUARD_OPERAND &&
                           instruction.operands[ranges[i].operand].kind == OPERAND_PREDICATES;
            if (file_of(ranges[i].first) != file || (in_mask ? number != file->shared : number >= file->own))
                continue;
            for (unsigned part = 0; part < ranges[i].count; part++)
                VEC_PUSH(arena, ports, (Port){sample->text, sample->asynchronous, ranges[i], part});
        }
    }
}

PairTables pair_tables(Arena *arena) {
    static const char *const kinds[] = {"read after write", "write after write", "write after read"};
    PairTables tables = {0};
    for (PairKind kind = READ_AFTER_WRITE; kind < UNRELATED; kind++)
        for (const File *file = files; file < files + COUNT_OF(files); file++) {
            PairTable table = {arena_printf(arena, "%s of %s", kinds[kind], file->prefix), .kind = kind};
            add_ports(arena, &table.rows, file, kind != WRITE_AFTER_READ);
            add_ports(arena, &table.columns, file, kind != READ_AFTER_WRITE);
            VEC_PUSH(arena, &tables, table);
        }
    Ports all = {arena_copy(arena, samples, sizeof samples), COUNT_OF(samples), COUNT_OF(samples)};
    VEC_PUSH(arena, &tables, (PairTable){"no register in common", UNRELATED, all, all});
    return tables;
}

// The file of the register whose name starts here, or NULL.
static const File *register_at(const char *text) {
    for (const File *file = files; file < files + COUNT_OF(files); file++) {
        size_t length = strlen(file->prefix);
        size_t digits = strncmp(text, file->prefix, length) ? 0 : strspn(text + length, "0123456789");
        if (digits && !isalpha((unsigned char)text[length + digits])) // R2P is no register
            return file;
    }
    return NULL;
}

// Gives the port's tuple the first register `base`, and the others those of the first or second instruction.
static const char *rename_registers(Arena *arena, const Port *port, bool second, unsigned base) {
    Text text = {.arena = arena};
    for (const char *next = port->text; *next;) {
        const File *file = next == port->text || !isalnum((unsigned char)next[-1]) ? register_at(next) : NULL;
        if (!file) {
            text_append(&text, next++, 1);
            continue;
        }
        char *end;
        unsigned number = strtoul(next + strlen(file->prefix), &end, 10);
        if (port->tuple.count && file->first + number == port->tuple.first)
            number = base;
        else if (second && number < file->own)
            number += file->shift;
        text_printf(&text, "%s%u", file->prefix, number);
        next = end;
    }
    return text_string(&text);
}

const Operand *address_of(const Instruction *instruction) {
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        if ((operand->kind == OPERAND_MEMORY || operand->kind == OPERAND_CONSTANT) &&
            (operand->reg != RZ || operand->ureg != URZ))
            return operand;
    }
    return NULL;
}

// The shared register's place among four that are aligned, such that both tuples are aligned too; or -1.
static int shared_place(const Port *const ports[2]) {
    for (int place = 0; place < 4; place++)
        if (place % MAX(ports[0]->tuple.count, 1) == ports[0]->part &&
            place % MAX(ports[1]->tuple.count, 1) == ports[1]->part)
            return place;
    return -1;
}

bool pair_build(Arena *arena, const PairTable *table, size_t row, size_t column, Pair *pair) {
    const Port *const ports[2] = {&table->rows.items[row], &table->columns.items[column]};
    const File *file = file_of(ports[0]->tuple.first);
    int place = shared_place(ports);
    if (place < 0)
        return false;
    *pair = (Pair){table->kind, .shared = file->first + file->shared + place};
    pair->twin = ports[0]->text;
    for (int side = 0; side < 2; side++) {
        pair->texts[side] =
            rename_registers(arena, ports[side], side, file->shared + place - ports[side]->part);
        pair->instructions[side] = parse_sm90(arena, pair->texts[side]);
        pair->asynchronous[side] = ports[side]->asynchronous;
    }
    // Only general registers are read late.
    pair->second_waits = ports[0]->asynchronous && table->kind != UNRELATED &&
                         (table->kind != WRITE_AFTER_READ || file->first == LOCATION_REGISTER);
    if (address_of(&pair->instructions[0]) && address_of(&pair->instructions[1]))
        return false;
    if (table->kind != READ_AFTER_WRITE && table->kind != WRITE_AFTER_READ)
        return true;
    int reader = table->kind == READ_AFTER_WRITE;
    const Operand *address = address_of(&pair->instructions[reader]);
    pair->shares_address =
        address && address - pair->instructions[reader].operands == ports[reader]->tuple.operand;
    // The address must be valid whether the shared register has its old value or zero.
    return !pair->shares_address || (!ports[!reader]->asynchronous && address->descriptor == URZ);
}

const char *port_name(Arena *arena, const Port *port) {
    char name[8];
    return port->tuple.count ? arena_printf(arena, "%s : %s", port->text,
                                            location_name(port->tuple.first + port->part, name))
                             : port->text;
}

const char *table_heading(Arena *arena, const PairTable *table) {
    Text text = {.arena = arena};
    text_printf(&text, "table\t%s\n", table->name);
    VEC_EACH (column, &table->columns)
        text_printf(&text, "column\t%s\n", port_name(arena, column));
    return text_string(&text);
}
