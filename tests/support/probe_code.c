// Registers: R39 the lane; R44-47 what was read back; R48 this round's seed; R49 the hash of the results; R50
// the reference hash; R51 an odd factor; R52 the thread's seed; R53 scratch; R54 and R55 the thread's offset
// in shared and global memory; R56-57 `failures`; R60-61 an address. UR48 this round's seed; UR49 the rounds
// left; UR50-51 the descriptor; UR52 scratch; UR53 the block's seed; UR54 the frame; UR56-57 `memory`.
#include "support/probe_code.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "encoder/encode.h"
#include "program/transfer.h"
#include "support/probe_text.h"

enum { SETTLED = 15, LONGEST_UNYIELDING = 11, ALL_BARRIERS = 63, ODD = 0x3779b1 };

typedef struct {
    Arena *arena;
    const Arch *arch;
    VEC(Instruction) instructions;
} Code;

static Control stall_of(unsigned stall, bool yields) {
    Control control = CONTROL_NONE;
    control.stall = stall;
    control.no_yield = !yields;
    return control;
}

static void put(Code *code, const Instruction *instruction, Control control) {
    Instruction copy = *instruction;
    copy.control = control;
    VEC_PUSH(code->arena, &code->instructions, copy);
}

static uint32_t next_offset(const Code *code) {
    return instruction_offset(code->arch, code->instructions.count);
}

// Before the next control word, if one is due.
static uint32_t end_of(const Code *code) {
    return branch_address(code->arch, next_offset(code));
}

// As much of a factor as an immediate holds.
static unsigned factor_on(const Code *code, unsigned factor) {
    return code->arch->family == FAMILY_MAXWELL ? factor & 0x7ffff : factor;
}

// An instruction of the probe's own. It waits for every barrier, and an asynchronous one sets barrier 5.
// Only sm_90, whose latencies are measured, takes the short stalls.
PRINTF_LIKE(3) static void emit(Code *code, unsigned stall, const char *format, ...) {
    char text[96];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Instruction instruction = parse_harness_text(code->arena, code->arch, text);
    Control control = stall_of(code->arch->sm == 90 ? stall : SETTLED, true);
    control.wait_mask = ALL_BARRIERS;
    Unit unit = instruction.form->unit;
    if (unit == UNIT_STORE)
        control.read_barrier = 5;
    else if (needs_barriers(code->arena, code->arch, &instruction))
        control.write_barrier = 5;
    put(code, &instruction, control);
}

static void append(Code *code, const Code *part) {
    VEC_EACH (instruction, &part->instructions)
        VEC_PUSH(code->arena, &code->instructions, *instruction);
}

static void emit_prologue(Code *code) {
    static const char *const lines[] = {"S2R R39, SR_LANEID",          "S2R R53, SR_TID.X",
                                        "S2UR UR53, SR_CTAID.X",       "ULDC.64 UR50, c[0x0][0x208]",
                                        "ULDC.64 UR56, c[0x0][0x218]", "LDC R56, c[0x0][0x210]",
                                        "LDC R57, c[0x0][0x214]",      "MOV R52, UR53"};
    emit(code, SETTLED, "LDC R1, c[0x0][0x28]");
    if (code->arch->sm == 70 || code->arch->sm == 72) // as in the host, whose attributes name its place
        emit(code, SETTLED, "@!PT SHFL.IDX PT, RZ, RZ, RZ, RZ");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        emit(code, SETTLED, "%s", lines[i]);
    emit(code, SETTLED, "MOV R51, %#x", factor_on(code, 0x2545f491));
    emit(code, SETTLED, "IADD3 R1, R1, -%#x, RZ", PROBE_FRAME);
    emit(code, SETTLED, "R2UR UR54, R1");
    emit(code, SETTLED, "IADD3 R53, R53, 0x1, RZ");
    emit(code, SETTLED, "IMAD R52, R52, %#x, R53", PROBE_BLOCK);
    emit(code, SETTLED, "IMAD R54, R53, %#x, RZ", PROBE_SLOT);
    emit(code, SETTLED, "IMAD R55, R52, %#x, RZ", PROBE_SLOT);
    emit(code, SETTLED, "IMAD R52, R52, R51, R51");
}

typedef struct {
    bool used[LOCATION_COUNT], written[LOCATION_COUNT], zeroed[LOCATION_COUNT];
} Usage;

static void note_usage(Usage *usage, const Instruction *instruction, bool reads_zeros) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    for (const LocationRange *read = accesses.reads; read < accesses.reads + accesses.read_count; read++)
        for (unsigned at = read->first; at < read->first + read->count; at++) {
            usage->used[at] = true;
            usage->zeroed[at] |= reads_zeros;
        }
    for (const LocationRange *write = accesses.writes; write < accesses.writes + accesses.write_count;
         write++)
        for (unsigned at = write->first; at < write->first + write->count; at++)
            usage->used[at] = usage->written[at] = true;
}

// High lanes keep few bits of their seed, so that equal operands occur too.
static void emit_inputs(Code *code, const Usage *usage, bool false_predicates) {
    emit(code, 7, "UIMAD UR48, UR48, %#x, UR49", factor_on(code, ODD));
    emit(code, 6, "IMAD R53, R52, UR48, R52");
    emit(code, 6, "SHF.L.W.U32.HI R53, R53, 0xd, R53");
    emit(code, 6, "SHF.L.U32 R48, R53, R39, RZ");
    for (unsigned n = 0; n < FIRST_PROBE_REGISTER; n++) {
        unsigned factor = factor_on(code, (0x9e3779b1U * (2 * n + 1)) >> 1 | 1);
        if (usage->used[n])
            emit(code, 2, "IMAD R%u, R48, %#x, RZ", n, usage->zeroed[n] ? 0 : factor);
        if (usage->used[LOCATION_UNIFORM + n])
            emit(code, 2, "UIMAD UR%u, UR48, %#x, URZ", n, usage->zeroed[LOCATION_UNIFORM + n] ? 0 : factor);
        if (n < PT && usage->used[LOCATION_UNIFORM_PREDICATE + n])
            emit(code, 2, "ULOP3.LUT UP%u, URZ, UR48, %#x, URZ, 0xc0, !UPT", n,
                 false_predicates ? 0 : 0x100000 << n);
    }
    if (usage->used[LOCATION_CONDITION_CODE])
        emit(code, SETTLED, "R2P CC, %s, 0xf", false_predicates ? "RZ" : "R53");
    emit(code, SETTLED, "R2P PR, %s, 0x7f", false_predicates ? "RZ" : "R53");
}

typedef struct {
    const char *load, *store, *address; // of the probe's own accesses; NULL for a constant bank
    const char *base, *offset;          // the address is their sum
} Space;

static Space space_of(const Instruction *instruction) {
    switch (instruction->opcode) {
    case OP_LDC:
    case OP_ULDC:
        return (Space){.base = "URZ", .offset = "0x8"};
    case OP_LDS:
    case OP_STS:
        return (Space){"LDS", "STS", "[R60", "URZ", "R54"};
    case OP_LDL:
    case OP_STL:
        return (Space){"LDL", "STL", "[R60", "UR54", "0x40"};
    default:
        return (Space){"LDG.E", "STG.E", "desc[UR50][R60.64", "UR56", "R55"};
    }
}

static const char *size_suffix(const Instruction *store) {
    unsigned words = store->operands[1].width;
    return words == 4 ? ".128" : words == 2 ? ".64" : "";
}

// The part of the address that the pair shares holds an offset, so that zero is valid there too. The place
// that the access starts out with gets new contents.
static void emit_address(Code *code, const Pair *pair, const Instruction *access) {
    const Operand *address = address_of(access);
    Space space = space_of(access);
    unsigned reg = address->reg, ureg = address->ureg;
    bool wide = address->width == 2, has_uniform = ureg != URZ;
    bool shares_uniform = pair->shares_address && pair->shared >= LOCATION_UNIFORM;
    bool shares_high =
        pair->shares_address && pair->shared == (shares_uniform ? LOCATION_UNIFORM + ureg : reg) + 1;
    bool base_in_uniform = has_uniform && !shares_uniform;
    if (base_in_uniform)
        emit(code, SETTLED, "UMOV UR%u, %s", ureg, space.base);
    else if (has_uniform)
        emit(code, SETTLED, "UMOV UR%u, 0x10", ureg);
    if (wide && has_uniform)
        emit(code, SETTLED, "UMOV UR%u, %s", ureg + 1,
             base_in_uniform ? "UR57"
             : shares_high   ? "0x1"
                             : "0x0");
    if (reg == RZ)
        return;
    emit(code, 6, "MOV R%u, %s", reg, space.offset);
    // `memory` is aligned so that these sums do not carry.
    if (!base_in_uniform)
        emit(code, 6, "IADD3 R%u, R%u, %s, RZ", reg, reg, space.base);
    if (wide)
        emit(code, 6, "MOV R%u, %s", reg + 1, !base_in_uniform ? "UR57" : shares_high ? "0x1" : "0x0");
    if (!space.store)
        return;
    emit(code, 6, "IADD3 R60, R%u, UR%u, RZ", reg, has_uniform ? ureg : 55);
    if (wide)
        emit(code, 6, "IADD3 R61, R%u, UR%u, RZ", reg + 1, has_uniform ? ureg + 1 : 55);
    if (access->form->unit == UNIT_STORE)
        emit(code, 2, "%s%s %s+%#x], RZ", space.store, size_suffix(access), space.address, address->value);
    else
        emit(code, 2, "%s %s+%#x], R53", space.store, space.address, address->value);
    emit(code, SETTLED, "NOP");
}

static void emit_hash(Code *code, const Usage *usage, const Instruction *access) {
    emit(code, SETTLED, "NOP");
    if (access && access->form->unit == UNIT_STORE) {
        Space space = space_of(access);
        emit(code, 2, "%s%s R44, %s+%#x]", space.load, size_suffix(access), space.address,
             address_of(access)->value);
        for (unsigned i = 0; i < access->operands[1].width; i++)
            emit(code, 5, "IMAD R49, R49, R51, R%u", 44 + i);
    }
    for (unsigned n = 0; n < FIRST_PROBE_REGISTER; n++) {
        if (usage->written[n])
            emit(code, 5, "IMAD R49, R49, R51, R%u", n);
        if (usage->written[LOCATION_UNIFORM + n])
            emit(code, 5, "IMAD R49, R49, R51, UR%u", n);
        if (n < PT && usage->written[LOCATION_UNIFORM_PREDICATE + n]) {
            emit(code, 7, "USEL UR52, UR48, URZ, UP%u", n);
            emit(code, 5, "IMAD R49, R49, R51, UR52");
        }
    }
    if (usage->written[LOCATION_CONDITION_CODE]) {
        emit(code, 6, "P2R R53, CC, RZ, 0xf");
        emit(code, 6, "IMAD R49, R49, R51, R53");
    }
    emit(code, 6, "P2R R53, PR, RZ, 0x7f");
    emit(code, 6, "IMAD R49, R49, R51, R53");
    emit(code, 2, "SHF.L.W.U32.HI R49, R49, 0x7, R49");
    emit(code, 7, "UIADD3 UR49, UR49, -0x1, URZ");
    emit(code, SETTLED, "ISETP.NE.AND P0, PT, RZ, UR49, PT");
}

// The parts of a trial that are the same at every distance.
typedef struct {
    const Pair *pair;
    Code start, inputs, hash, keep, compare;
    Instruction twin, nop, branch, report;
} Trial;

static Trial prepare_trial(Arena *arena, const Pair *pair) {
    const Arch *arch = pair->arch;
    Code empty = {arena, .arch = arch};
    Trial trial = {pair,
                   empty,
                   empty,
                   empty,
                   empty,
                   empty,
                   parse_probe_text(arena, arch, pair->twin),
                   parse_probe_text(arena, arch, "NOP"),
                   parse_probe_text(arena, arch, "@P0 BRA 0x0"),
                   parse_harness_text(arena, arch, "@P0 STG.E.U8 desc[UR50][R56.64], R51")};
    Usage usage = {0};
    const Instruction *access = NULL;
    note_usage(&usage, &trial.twin, false);
    for (int side = 0; side < 2; side++) {
        bool is_writer = side == (pair->kind == WRITE_AFTER_READ);
        note_usage(&usage, &pair->instructions[side], pair->shares_address && is_writer);
        access = address_of(&pair->instructions[side]) ? &pair->instructions[side] : access;
    }
    emit(&trial.start, 2, "MOV R49, RZ");
    emit(&trial.start, 2, "UMOV UR55, URZ");
    emit(&trial.start, 2, "ULDC UR49, c[0x0][0x220]");
    emit(&trial.start, 7, "UIADD3 UR48, UR53, %#x, URZ", factor_on(&empty, ODD));
    emit_inputs(&trial.inputs, &usage, pair->shares_address);
    if (access)
        emit_address(&trial.inputs, pair, access);
    emit_hash(&trial.hash, &usage, access);
    emit(&trial.keep, 6, "MOV R50, R49");
    emit(&trial.compare, SETTLED, "ISETP.NE.AND P0, PT, R50, R49, PT");
    return trial;
}

// The first instruction has the barriers 0 and 1, and the second 2 and 3.
static void put_side(Code *code, const Pair *pair, int side, Control control) {
    const Instruction *instruction = &pair->instructions[side];
    if (pair->asynchronous[side]) {
        bool reads = instruction->opcode != OP_S2R && instruction->opcode != OP_S2UR;
        control.write_barrier = instruction->form->unit == UNIT_STORE ? NO_BARRIER : 2 * side;
        control.read_barrier = reads ? 2 * side + 1 : NO_BARRIER;
    }
    if (side && pair->second_waits)
        control.wait_mask = pair->kind == WRITE_AFTER_READ ? 2 : 1;
    put(code, instruction, control);
}

static void put_far_apart(Code *code, const Trial *trial, int first) {
    Control settle = stall_of(SETTLED, true);
    put_side(code, trial->pair, first, settle);
    settle.wait_mask = ALL_BARRIERS;
    put(code, &trial->nop, settle);
    put_side(code, trial->pair, !first, stall_of(SETTLED, true));
}

static void put_spaced(Code *code, const Trial *trial, Spacing spacing, unsigned distance) {
    bool yields = spacing == SPACING_YIELDING_STALL || spacing == SPACING_YIELDING_NOPS;
    unsigned most = spacing == SPACING_NOPS || spacing == SPACING_YIELDING_NOPS ? 1
                    : yields || spacing == SPACING_LONG_UNYIELDING              ? LONGEST_PROBED
                                                                                : LONGEST_UNYIELDING;
    put_side(code, trial->pair, 0, stall_of(MIN(distance, most), yields));
    for (unsigned passed = most; passed < distance; passed += most)
        put(code, &trial->nop, stall_of(MIN(distance - passed, most), yields));
    put_side(code, trial->pair, 1, stall_of(SETTLED, true));
}

static void put_with_offset(Code *code, const Instruction *instruction, uint32_t value, Control control) {
    Instruction copy = *instruction;
    unsigned number = instruction->opcode == OP_BRA ? address_operand(instruction) : 0;
    Operand operand = instruction->operands[number];
    operand.value = value;
    if (!encode_operand(code->arch, copy.form, number, &operand, next_offset(code), &copy.word))
        abort();
    put(code, &copy, control);
}

// Each trial is a small loop, because a miss in the instruction cache would lengthen the distance. The trial
// past the longest distance makes the reference.
static void put_trial(Code *code, const Trial *trial, Spacing spacing, unsigned distance, uint32_t failures) {
    append(code, &trial->start);
    uint32_t top = end_of(code);
    append(code, &trial->inputs);
    if (spacing == SPACING_BUSY_PIPE)
        put(code, &trial->twin, stall_of(1, false));
    if (distance && distance <= LONGEST_PROBED)
        put_spaced(code, trial, spacing, distance);
    else
        put_far_apart(code, trial, !distance);
    append(code, &trial->hash);
    put_with_offset(code, &trial->branch, top, stall_of(6, false));
    if (distance > LONGEST_PROBED) {
        append(code, &trial->keep);
        return;
    }
    append(code, &trial->compare);
    put_with_offset(code, &trial->report, failures + spacing * (LONGEST_PROBED + 1) + distance,
                    stall_of(2, false));
}

static void put_pair(Code *code, const Pair *pair, uint32_t failures) {
    Trial trial = prepare_trial(code->arena, pair);
    for (Spacing spacing = 0; spacing < SPACINGS; spacing++) {
        if (spacing == SPACING_BUSY_PIPE && (pair->asynchronous[0] || address_of(&trial.twin)))
            continue;
        unsigned least =
            spacing == SPACING_LONG_UNYIELDING ? LONGEST_UNYIELDING + 1 : spacing != SPACING_STALL;
        for (unsigned distance = LONGEST_PROBED + 2; distance-- > least;)
            put_trial(code, &trial, spacing, distance, failures);
    }
}

Bytes probe_kernel(Arena *arena, const Pair *pairs, size_t count, uint32_t *exit_offset) {
    Code code = {arena, .arch = pairs[0].arch};
    emit_prologue(&code);
    for (size_t i = 0; i < count; i++)
        put_pair(&code, &pairs[i], i * sizeof(Failures));
    *exit_offset = next_offset(&code);
    emit(&code, 5, "EXIT");
    // The hardware fetches beyond the end.
    for (unsigned padding = 0; padding < 8 || end_of(&code) % code.arch->code_alignment; padding++)
        emit(&code, 1, "NOP");
    uint8_t *bytes = NEW(arena, uint8_t, end_of(&code));
    for (size_t i = 0; i < code.instructions.count; i++) {
        const Instruction *instruction = &code.instructions.items[i];
        store_instruction(code.arch, instruction, instruction->word, bytes, instruction_offset(code.arch, i));
    }
    return (Bytes){bytes, end_of(&code)};
}
