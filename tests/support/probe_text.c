#include "support/probe_text.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "encoder/parse.h"
#include "rewriter/target/launch.h"
#include "validator/emulator/emulator.h"

enum { SM90_STACK = 0x28, SM90_DESCRIPTOR = 0x208, SM90_PARAMETERS = 0x210 };

typedef struct {
    const char *old, *new;
} Spelling;

static uint32_t constant_on(const Arch *arch, uint32_t offset) {
    uint32_t parameters = emulator_parameter_base(arch, &(CubinFunction){0});
    return offset == SM90_STACK        ? arch->stack_constant
           : offset == SM90_DESCRIPTOR ? descriptor_constant(arch)
                                       : offset - SM90_PARAMETERS + parameters;
}

static const char *replaced(Arena *arena, const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    return at ? arena_printf(arena, "%.*s%s%s", (int)(at - text), text, new,
                             replaced(arena, at + strlen(old), old, new))
              : text;
}

// Before sm_80 there are no descriptors. Volta and Turing name the scope of every access.
static const char *without_descriptor(Arena *arena, const Arch *arch, const char *text) {
    const char *global = strstr(text, ".E");
    if (!global || !strchr(text, '['))
        return text;
    const char *operands = strchr(global, ' '), *scope = arch->family == FAMILY_VOLTA ? ".SYS" : "";
    int length = (int)(operands - text);
    if (strstr(operands, "desc"))
        operands = replaced(arena, replaced(arena, operands, "desc[UR50]", ""), ".64", "");
    return arena_printf(arena, "%.*s%s%s", length, text, scope, operands);
}

static const char *translate(Arena *arena, const Arch *arch, const char *text) {
    const char *bank = strstr(text, "c[0x0][");
    if (bank) {
        const char *offset = strstr(bank + strlen("c[0x0]"), "0x");
        char *end;
        uint32_t moved = constant_on(arch, strtoul(offset, &end, 16));
        text = arena_printf(arena, "%.*s%#x%s", (int)(offset - text), text, moved, end);
    }
    if (arch->sm >= 120)
        text = replaced(arena, text, "VIMNMX ", "VIMNMX.S32 ");
    if (is_blackwell(arch))
        return replaced(arena, text, "ULDC", "LDCU");
    return arch->sm >= 80 ? text : without_descriptor(arena, arch, text);
}

static const char *respelled(Arena *arena, const char *text, const Spelling *spellings, size_t count) {
    for (size_t i = 0; i < count; i++)
        text = replaced(arena, text, spellings[i].old, spellings[i].new);
    return text;
}

static Instruction parse_or_abort(Arena *arena, const Arch *arch, const char *text) {
    Instruction instruction;
    Error error;
    if (!parse_instruction(arch, text, 0, NEW(arena, Parts, 1), &instruction, NULL, &error)) {
        fprintf(stderr, "%s: %s\n", text, error.message);
        abort();
    }
    return instruction;
}

bool try_probe_text(Arena *arena, const Arch *arch, const char *text, Instruction *instruction) {
    Error error;
    return parse_instruction(arch, translate(arena, arch, text), 0, NEW(arena, Parts, 1), instruction, NULL,
                             &error);
}

Instruction parse_probe_text(Arena *arena, const Arch *arch, const char *text) {
    return parse_or_abort(arena, arch, translate(arena, arch, text));
}

Instruction parse_harness_text(Arena *arena, const Arch *arch, const char *text) {
    static const Spelling general[] = {{"S2UR", "S2R"}, {"R2UR", "MOV"}, {"UMOV", "MOV"}, {"ULDC", "LDC"},
                                       {"UI", "I"},     {"URZ", "RZ"},   {"UR4", "R2"},   {"UR5", "R3"}};
    static const Spelling maxwell[] = {{"SHF.L.W.U32.HI", "SHF.L.W"},
                                       {"SHF.L.U32 R48, R53, R39, RZ", "SHL R48, R53, R39"}};
    text = translate(arena, arch, text);
    if (!has_uniform_registers(arch))
        text = respelled(arena, text, general, COUNT_OF(general));
    if (arch->family == FAMILY_MAXWELL)
        text = respelled(arena, text, maxwell, COUNT_OF(maxwell));
    return parse_or_abort(arena, arch, text);
}
