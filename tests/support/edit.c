#include "support/edit.h"

#include "program/join.h"

enum { DELETED = 32 }; // a mark that the product does not use

Edit edit_begin(Arena *arena, Kernel *kernel) {
    return (Edit){.arena = arena, .kernel = kernel};
}

static Instruction as_new(const Edit *edit, const Instruction *instruction) {
    Instruction copy = *instruction;
    own_parts(&copy, NEW_RAW(edit->kernel->arena, Parts, 1)); // they may be the caller's
    copy.control = CONTROL_NONE;
    copy.marks &= ~(INSTRUCTION_AFTER_GAP | DELETED);
    if (!(copy.marks & INSTRUCTION_PINNED)) // whatever describes a pinned one describes its copies too
        copy.origin = NO_ORIGIN;
    return copy;
}

// Moves an instruction's `.S` to a NOP that follows it and all that is inserted after it.
static void detach_join(Edit *edit, int32_t index) {
    const Kernel *kernel = edit->kernel;
    Instruction *instruction = &kernel->code.items[index];
    if (!instruction->joins || instruction->opcode == OP_NOP)
        return;
    Instruction join = join_for(kernel->arena, kernel->arch, instruction);
    set_join_flag(kernel->arena, kernel->arch, instruction, false);
    VEC_PUSH(edit->arena, &edit->joins, (Insertion){index, true, as_new(edit, &join)});
}

void edit_replace(Edit *edit, int32_t index, const Instruction *instruction) {
    Instruction *old = &edit->kernel->code.items[index], replacement = *instruction;
    edit->changes++;
    if (old->joins && !replacement.joins) {
        bool same_guard = old->guard == replacement.guard && old->guard_negated == replacement.guard_negated;
        if (!same_guard || !set_join_flag(edit->kernel->arena, edit->kernel->arch, &replacement, true))
            detach_join(edit, index);
    }
    own_parts(&replacement, NEW_RAW(edit->kernel->arena, Parts, 1));
    replacement.origin = old->origin;
    replacement.control = old->control;
    replacement.marks |= (old->marks & INSTRUCTION_AFTER_GAP) | INSTRUCTION_EDITED;
    *old = replacement;
}

void edit_delete(Edit *edit, int32_t index) {
    edit->changes++;
    detach_join(edit, index);
    edit->kernel->code.items[index].marks |= DELETED;
}

static void insert(Edit *edit, int32_t index, bool is_after, const Instruction *instruction) {
    VEC_PUSH(edit->arena, &edit->insertions, (Insertion){index, is_after, as_new(edit, instruction)});
    edit->changes++;
}

void edit_insert_before(Edit *edit, int32_t index, const Instruction *instruction) {
    insert(edit, index, false, instruction);
}

void edit_insert_after(Edit *edit, int32_t index, const Instruction *instruction) {
    insert(edit, index, true, instruction);
    detach_join(edit, index);
}

// Returns the new index for each old one, and for the end of the code.
static int32_t *close_gaps(Arena *arena, Instructions *code) {
    int32_t *moved = NEW(arena, int32_t, code->count + 1), kept = 0;
    for (size_t index = 0; index < code->count; index++) {
        Instruction *instruction = &code->items[index];
        moved[index] = kept;
        if (!(instruction->marks & DELETED)) {
            code->items[kept++] = *instruction;
        } else if (index + 1 < code->count) {
            instruction[1].marks |= INSTRUCTION_AFTER_GAP;
            instruction[1].control.wait_mask |= instruction->control.wait_mask;
        }
    }
    moved[code->count] = kept;
    code->count = kept;
    return moved;
}

static void remove_deleted(Arena *arena, Kernel *kernel) {
    size_t kept = 0;
    VEC_EACH (table, &kernel->jump_tables)
        if (!(kernel->code.items[table->branch].marks & DELETED))
            kernel->jump_tables.items[kept++] = *table;
    kernel->jump_tables.count = kept;
    const int32_t *moved = close_gaps(arena, &kernel->code);
    VEC_EACH (instruction, &kernel->code)
        if (instruction->target != NO_TARGET)
            instruction->target = moved[instruction->target];
    VEC_EACH (table, &kernel->jump_tables) {
        table->branch = moved[table->branch];
        VEC_EACH (target, &table->targets)
            *target = moved[*target];
    }
    VEC_EACH (place, &kernel->places)
        place->index = moved[place->index];
}

bool edit_commit(Edit *edit) {
    if (!edit->changes)
        return false;
    VEC_EACH (join, &edit->joins)
        VEC_PUSH(edit->arena, &edit->insertions, *join);
    insert_instructions(edit->arena, edit->kernel, &edit->insertions);
    remove_deleted(edit->arena, edit->kernel);
    return true;
}
