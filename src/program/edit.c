#include "program/edit.h"

#include <assert.h>

#include "encoder/encode.h"
#include "encoder/parse.h"
#include "program/transfer.h"

Edit edit_begin(Arena *arena, Kernel *kernel) {
    return (Edit){.arena = arena, .kernel = kernel, .deleted = NEW(arena, bool, kernel->code.count)};
}

static Instruction as_new(const Edit *edit, const Instruction *instruction) {
    Instruction copy = *instruction;
    own_parts(&copy, NEW_RAW(edit->kernel->arena, Parts, 1)); // they may be the caller's
    copy.control = CONTROL_NONE;
    copy.marks = (copy.marks & ~INSTRUCTION_AFTER_GAP) | INSTRUCTION_EDITED;
    if (!(copy.marks & INSTRUCTION_PINNED)) // whatever describes a pinned one describes its copies too
        copy.origin = NO_ORIGIN;
    return copy;
}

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
    Instruction join;
    Error error;
    Parts *parts = NEW_RAW(arena, Parts, 1);
    bool built = parse_instruction(arch, "NOP.S", 0, parts, &join, NULL, &error);
    join.guard = joining->guard;
    join.guard_negated = joining->guard_negated;
    join.target = NO_TARGET;
    built = built && reselect_form(arch, parts, &join);
    assert(built);
    (void)built;
    return join;
}

// Moves an instruction's `.S` to a NOP that follows it and all that is inserted after it.
static void detach_join(Edit *edit, int32_t index) {
    const Kernel *kernel = edit->kernel;
    Instruction *instruction = &kernel->code.items[index];
    if (!instruction->joins || instruction->opcode == OP_NOP)
        return;
    Instruction join = join_for(kernel->arena, kernel->arch, instruction);
    set_join_flag(kernel->arena, kernel->arch, instruction, false);
    VEC_PUSH(edit->arena, &edit->joins, (Insertion){2 * index + 1, as_new(edit, &join)});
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
    edit->deleted[index] = true;
}

static void insert(Edit *edit, int32_t slot, const Instruction *instruction) {
    VEC_PUSH(edit->arena, &edit->insertions, (Insertion){slot, as_new(edit, instruction)});
    edit->changes++;
}

void edit_insert_before(Edit *edit, int32_t index, const Instruction *instruction) {
    insert(edit, 2 * index, instruction);
}

void edit_insert_after(Edit *edit, int32_t index, const Instruction *instruction) {
    insert(edit, 2 * index + 1, instruction);
    detach_join(edit, index);
}

// New indices, for each old index and for the end of the code.
typedef struct {
    int32_t *label;  // where branches to it go
    int32_t *itself; // where it is, or would be
    int32_t *resume; // where a call just before it returns to
} Moves;

typedef VEC(const Instruction *) SlotContents;

// The code as it is being put together.
typedef struct {
    Arena *arena;
    Instructions code;
    bool after_gap;
    uint8_t waits; // of the instructions that were deleted since the last one
} NewCode;

static void append(NewCode *out, const Instruction *instruction) {
    Instruction copy = *instruction;
    copy.marks |= out->after_gap ? INSTRUCTION_AFTER_GAP : 0;
    copy.control.wait_mask |= out->waits;
    VEC_PUSH(out->arena, &out->code, copy);
    out->after_gap = false;
    out->waits = 0;
}

static void append_slot(NewCode *out, const SlotContents *slot) {
    VEC_EACH (instruction, slot)
        append(out, *instruction);
}

static Moves rebuild_code(Edit *edit) {
    Kernel *kernel = edit->kernel;
    size_t count = kernel->code.count, most = count + edit->insertions.count;
    SlotContents *slots = NEW(edit->arena, SlotContents, 2 * count + 1);
    VEC_EACH (insertion, &edit->insertions)
        VEC_PUSH(edit->arena, &slots[insertion->slot], &insertion->instruction);
    Moves moves = {NEW(edit->arena, int32_t, count + 1), NEW(edit->arena, int32_t, count + 1),
                   NEW(edit->arena, int32_t, count + 1)};
    NewCode out = {kernel->arena, .code = {NEW_RAW(kernel->arena, Instruction, most), 0, most}};
    for (size_t index = 0; index <= count; index++) {
        moves.label[index] = (int32_t)out.code.count;
        append_slot(&out, &slots[2 * index]);
        moves.itself[index] = (int32_t)out.code.count;
        if (index == count)
            break;
        const Instruction *old = &kernel->code.items[index];
        if (edit->deleted[index]) {
            out.after_gap = true;
            out.waits |= old->control.wait_mask;
        } else {
            append(&out, old);
        }
        size_t after = out.code.count;
        append_slot(&out, &slots[2 * index + 1]);
        moves.resume[index + 1] = (int32_t)(is_call(old) ? after : out.code.count);
    }
    kernel->code = out.code;
    return moves;
}

static void move_labels(Edit *edit, const Moves *moves) {
    Kernel *kernel = edit->kernel;
    VEC_EACH (instruction, &kernel->code)
        if (instruction->target != NO_TARGET)
            instruction->target =
                (holds_return_address(instruction) ? moves->resume : moves->label)[instruction->target];
    size_t kept = 0;
    VEC_EACH (table, &kernel->jump_tables) {
        if (edit->deleted[table->branch])
            continue;
        table->branch = moves->itself[table->branch];
        VEC_EACH (target, &table->targets)
            *target = moves->label[*target];
        kernel->jump_tables.items[kept++] = *table;
    }
    kernel->jump_tables.count = kept;
    VEC_EACH (place, &kernel->places)
        place->index = moves->resume[place->index];
    if (kernel->places.count)
        kernel->places.items[kernel->places.count - 1].index = (int32_t)kernel->code.count;
}

bool edit_commit(Edit *edit) {
    if (!edit->changes)
        return false;
    VEC_EACH (join, &edit->joins)
        VEC_PUSH(edit->arena, &edit->insertions, *join);
    Moves moves = rebuild_code(edit);
    move_labels(edit, &moves);
    return true;
}
