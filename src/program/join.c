#include "program/join.h"

#include <assert.h>

#include "encoder/encode.h"
#include "encoder/machine.h"

bool set_join_flag(Arena *arena, const Arch *arch, Instruction *instruction, bool on) {
    for (unsigned i = 0; i < instruction->modifier_count; i++) {
        const Choice *choice = instruction->form->modifiers[i];
        if (choice->count == 2 && choice->entries[1] == MOD_S) {
            Parts *parts = own_parts(instruction, NEW_RAW(arena, Parts, 1));
            parts->modifiers[i] = on ? MOD_S : MOD_NONE;
            return reselect_form(arch, parts, instruction);
        }
    }
    return false;
}

Instruction join_for(Arena *arena, const Arch *arch, const Instruction *joining) {
    Machine join;
    bool built = make_machine(arch, MNEMONIC(OP_NOP, MOD_S), NULL, 0, &join);
    join.instruction.guard = joining->guard;
    join.instruction.guard_negated = joining->guard_negated;
    built = built && reselect_form(arch, &join.parts, &join.instruction);
    assert(built);
    (void)built;
    return *keep_machine(arena, &join);
}
