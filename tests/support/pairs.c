#include "support/pairs.h"

#include <ctype.h>
#include <stdlib.h>

#include "support/probe_text.h"
#include "timing/distance.h"

#define FIXED(line) {.text = (line)},
#define ASYNCHRONOUS(line) {.text = (line), .asynchronous = true},
static const Port samples[] = {
#include "timing/hardware/instructions.def"
};
static const Port maxwell_samples[] = {
#include "timing/hardware/maxwell_instructions.def"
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

bool needs_barriers(Arena *arena, const Arch *arch, const Instruction *instruction) {
    Instruction made = *instruction;
    made.control = CONTROL_NONE;
    return timing_of_instruction(arena, arch, &made).traits.asynchronous;
}

static Ports samples_for(Arena *arena, const Arch *arch) {
    Ports ports = {0};
    bool maxwell = arch->family == FAMILY_MAXWELL;
    for (size_t i = 0; i < (maxwell ? COUNT_OF(maxwell_samples) : COUNT_OF(samples)); i++) {
        const Port *sample = maxwell ? &maxwell_samples[i] : &samples[i];
        Instruction instruction;
        if (try_probe_text(arena, arch, sample->text, &instruction))
            VEC_PUSH(arena, &ports,
                     (Port){sample->text, .asynchronous = sample->asynchronous ||
                                                          needs_barriers(arena, arch, &instruction)});
    }
    return ports;
}

static const File *file_holding(Location location) {
    const File *file = files + COUNT_OF(files) - 1;
    while (location < file->first)
        file--;
    return file;
}

static void add_ports(Arena *arena, const Arch *arch, Ports *ports, const File *file, bool written) {
    Ports all = samples_for(arena, arch);
    VEC_EACH (sample, &all) {
        Instruction instruction = parse_probe_text(arena, arch, sample->text);
        Accesses accesses;
        instruction_accesses(&instruction, &accesses);
        const LocationRange *ranges = written ? accesses.writes : accesses.reads;
        for (unsigned i = 0; i < (written ? accesses.write_count : accesses.read_count); i++) {
            unsigned number = ranges[i].first - file->first;
            bool in_mask = ranges[i].operand != GUARD_OPERAND &&
                           instruction.operands[ranges[i].operand].kind == OPERAND_PREDICATES;
            if (file_holding(ranges[i].first) != file ||
                (in_mask ? number != file->shared : number >= file->own))
                continue;
            for (unsigned part = 0; part < ranges[i].count; part++)
                VEC_PUSH(arena, ports, (Port){sample->text, sample->asynchronous, ranges[i], part});
        }
    }
}

PairTables pair_tables(Arena *arena, const Arch *arch) {
    static const char *const kinds[] = {"read after write", "write after write", "write after read"};
    PairTables tables = {0};
    for (PairKind kind = READ_AFTER_WRITE; kind < UNRELATED; kind++)
        for (const File *file = files; file < files + COUNT_OF(files); file++) {
            PairTable table = {arch, arena_printf(arena, "%s of %s", kinds[kind], file->prefix),
                               .kind = kind};
            add_ports(arena, arch, &table.rows, file, kind != WRITE_AFTER_READ);
            add_ports(arena, arch, &table.columns, file, kind != READ_AFTER_WRITE);
            if (table.rows.count)
                VEC_PUSH(arena, &tables, table);
        }
    Ports all = samples_for(arena, arch);
    VEC_PUSH(arena, &tables, (PairTable){arch, "no register in common", UNRELATED, all, all});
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

// The address must be valid whether the shared register has its old value or zero. Global and local addresses
// need another register for their base.
static bool may_lose_address_register(const Instruction *access) {
    const Operand *address = address_of(access);
    return address->ureg != URZ || address->kind == OPERAND_CONSTANT || access->opcode == OP_LDS ||
           access->opcode == OP_STS;
}

bool pair_build(Arena *arena, const PairTable *table, size_t row, size_t column, Pair *pair) {
    const Port *const ports[2] = {&table->rows.items[row], &table->columns.items[column]};
    const File *file = file_holding(ports[0]->tuple.first);
    int place = shared_place(ports);
    if (place < 0)
        return false;
    *pair = (Pair){table->arch, table->kind, .shared = file->first + file->shared + place};
    pair->twin = ports[0]->text;
    for (int side = 0; side < 2; side++) {
        pair->texts[side] =
            rename_registers(arena, ports[side], side, file->shared + place - ports[side]->part);
        pair->instructions[side] = parse_probe_text(arena, table->arch, pair->texts[side]);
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
    return !pair->shares_address ||
           (!ports[!reader]->asynchronous && may_lose_address_register(&pair->instructions[reader]));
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

// The checker's distance is the least of all that the rules ask for.
const char *pair_shortfall(Arena *arena, const Pair *pair, unsigned measured) {
    Instruction instructions[2] = {pair->instructions[0], pair->instructions[1]};
    Timing timings[2];
    for (int side = 0; side < 2; side++) {
        Control *control = &instructions[side].control;
        *control = CONTROL_NONE;
        control->write_barrier = pair->asynchronous[side] ? side : NO_BARRIER;
        control->wait_mask = side && pair->second_waits;
        timings[side] = timing_of_instruction(arena, pair->arch, &instructions[side]);
        if (timings[side].traits.asynchronous != pair->asynchronous[side])
            return arena_printf(arena, "%s: the rules give it no barrier", pair->texts[side]);
    }
    unsigned least = required_distance(pair->arch, &timings[0], &timings[1], DISTANCE_LEAST).cycles,
             safe = required_distance(pair->arch, &timings[0], &timings[1], DISTANCE_SAFE).cycles;
    // No distance is enough after an asynchronous result: that takes a wait, which the probe gave only where
    // it knew of the dependence.
    bool needs_wait = false;
    for (unsigned i = 0; i < timings[0].write_count && pair->asynchronous[0] && !pair->second_waits; i++)
        needs_wait |= reads_location(&timings[1], timings[0].writes[i].location);
    if (needs_wait || (MAX(least, 1) >= measured && safe >= least && timings[0].reach >= safe))
        return NULL;
    return arena_printf(arena, "%s; %s: the hardware needs %u cycles, the checker %u and the scheduler %u",
                        pair->texts[0], pair->texts[1], measured, least, safe);
}
