#include "encoder/machine.h"

#include "base/bytes.h"
#include "encoder/select.h"

enum { MAX_NAMES_TEXT = 128 };

typedef struct {
    const Operand *operands;
    const OperandForm **forms; // the one that each operand was last tried as
} Given;

static void append_name(char *text, Modifier name) {
    if (name != MOD_NONE)
        stpcpy(stpcpy(text + strlen(text), "."), modifier_name(name));
}

static bool given_operand_as(Request *request, unsigned index, const OperandForm *form, Operand *operand) {
    const Given *given = request->operands;
    *operand = given->operands[index];
    if (operand->kind != form->kind || (operand->flags ^ form->access) & OPERAND_WRITTEN)
        return false;
    char suffix[MAX_NAMES_TEXT] = "";
    append_name(suffix, operand->suffixes[0]);
    operand->suffixes[0] = MOD_NONE;
    operand->flags |= form->access;
    // With no base, the upper half of a bank has negative offsets.
    if (operand->kind == OPERAND_CONSTANT && operand->reg == RZ && operand->value <= UINT16_MAX &&
        number_is_signed(form))
        operand->value = (uint32_t)sign_extend(operand->value, 16);
    given->forms[index] = form;
    return match_choices(form->suffixes, MAX_SUFFIXES, suffix, operand->suffixes);
}

bool make_machine(const Arch *arch, Mnemonic mnemonic, const Operand *operands, unsigned count,
                  Machine *machine) {
    char modifiers[MAX_NAMES_TEXT] = "";
    for (unsigned i = 0; i < COUNT_OF(mnemonic.modifiers); i++)
        append_name(modifiers, mnemonic.modifiers[i]);
    const OperandForm *forms[MAX_OPERANDS];
    Given given = {operands, forms};
    Request request = {
        mnemonic.opcode,   PT, .modifiers = modifiers, .operand_count = count, .operand_as = given_operand_as,
        .operands = &given};
    Instruction *instruction = &machine->instruction;
    if (!select_form(arch, &request, &machine->parts, instruction))
        return false;
    instruction->control = CONTROL_NONE;
    instruction->origin = NO_ORIGIN;
    instruction->target = NO_TARGET;
    for (unsigned i = 0, place = 0; i < count; i++) {
        while (place < instruction->operand_count && instruction->form->operands[place] != forms[i])
            place++;
        if (place == instruction->operand_count) // the word is that of another form
            return false;
        machine->places[i] = place++;
    }
    return true;
}

void copy_machine(const Instruction *instruction, Machine *machine) {
    machine->instruction = *instruction;
    own_parts(&machine->instruction, &machine->parts);
}

Instruction *keep_machine(Arena *arena, const Machine *machine) {
    Instruction *kept = arena_copy(arena, &machine->instruction, sizeof *kept);
    own_parts(kept, NEW_RAW(arena, Parts, 1));
    return kept;
}
