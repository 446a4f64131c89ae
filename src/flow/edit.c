#include "flow/edit.h"

#include <assert.h>

#include "encoder/encode.h"
#include "encoder/parse.h"
#include "flow/transfer.h"

enum { GAP = 0x80 }; // above the bits of a wait mask

Edit edit_begin(Arena *arena, Kernel *kernel) {
    return (Edit){.arena = arena, .kernel = kernel, .deleted = NEW(arena, bool, kernel->code.count)};
}

static Instruction as_new(const Instruction *instruction) {
    Instruction copy = *instruction;
    copy.memo = NULL;
    copy.control = CONTROL_NONE;
    copy.marks = (copy.marks & ~INSTRUCTION_AFTER_GAP) | INSTRUCTION_EDITED;
    if (!(copy.marks & INSTRUCTION_PINNED)) // whatever describes a pinned one describes its copies too
        copy.origin = NO_ORIGIN;
    return copy;
}

static void note_change(Edit *edit, const Instruction *instruction) {
    edit->changes++;
    edit->alters_flow |=
        instruction->target != NO_TARGET ||
        (may_transfer(instruction) && (ends_block(instruction) || transfer_prepared_by(instruction)));
}

static bool set_join_flag(const Arch *arch, Instruction *instruction, bool on) {
    for (unsigned i = 0; i < instruction->modifier_count; i++) {
        const Choice *choice = instruction->form->modifiers[i];
        if (choice->count == 2 && choice->entries[1] == MOD_S) {
            instruction->modifiers[i] = on ? MOD_S : MOD_NONE;
            return reselect_form(arch, instruction);
        }
    }
    return false;
}

// Moves an instruction's `.S` to a NOP that follows it and all that is inserted after it.
static void detach_join(Edit *edit, int32_t index) {
    const Arch *arch = edit->kernel->arch;
    Instruction *instruction = &edit->kernel->code.items[index], join;
    if (!instruction->joins || instruction->opcode == OP_NOP)
        return;
    Error error;
    bool built = parse_instruction(arch, "NOP.S", 0, &join, NULL, &error);
    join.guard = instruction->guard;
    join.guard_negated = instruction->guard_negated;
    join.target = NO_TARGET;
    built = built && reselect_form(arch, &join) && set_join_flag(arch, instruction, false);
    assert(built);
    (void)built;
    VEC_PUSH(edit->arena, &edit->joins, (Insertion){2 * index + 1, as_new(&join)});
}

void edit_replace(Edit *edit, int32_t index, const Instruction *instruction) {
    Instruction *old = &edit->kernel->code.items[index], replacement = *instruction;
    note_change(edit, old);
    note_change(edit, instruction);
    if (old->joins && !replacement.joins) {
        bool same_guard = old->guard == replacement.guard && old->guard_negated == replacement.guard_negated;
        if (!same_guard || !set_join_flag(edit->kernel->arch, &replacement, true))
            detach_join(edit, index);
    }
    replacement.memo = NULL;
    replacement.origin = old->origin;
    replacement.control = old->control;
    replacement.marks |= (old->marks & INSTRUCTION_AFTER_GAP) | INSTRUCTION_EDITED;
    *old = replacement;
}

void edit_delete(Edit *edit, int32_t index) {
    note_change(edit, &edit->kernel->code.items[index]);
    detach_join(edit, index);
    edit->deleted[index] = true;
}

static void insert(Edit *edit, int32_t slot, const Instruction *instruction) {
    VEC_PUSH(edit->arena, &edit->insertions, (Insertion){slot, as_new(instruction)});
    note_change(edit, instruction);
}

void edit_insert_before(Edit *edit, int32_t index, const Instruction *instruction) {
    insert(edit, 2 * index, instruction);
}

void edit_insert_after(Edit *edit, int32_t index, const Instruction *instruction) {
    edit->alters_flow |= ends_block(&edit->kernel->code.items[index]);
    insert(edit, 2 * index + 1, instruction);
    detach_join(edit, index);
}

// New indices, for each old index and for the end of the code.
typedef struct {
    int32_t *label;  // where branches to it go
    int32_t *itself; // where it is, or would be
    int32_t *resume; // where a call just before it returns to
} Moves;

// Also gives the first new index of each slot's insertions, in `slot_start`.
static Moves plan_moves(Edit *edit, int32_t *slot_start) {
    const Instructions *code = &edit->kernel->code;
    int32_t count = (int32_t)code->count, next = 0;
    Moves moves = {NEW_RAW(edit->arena, int32_t, count + 1), NEW_RAW(edit->arena, int32_t, count + 1),
                   NEW_RAW(edit->arena, int32_t, count + 1)};
    VEC_EACH (insertion, &edit->insertions)
        slot_start[insertion->slot]++;
    for (int32_t i = 0; i <= count; i++) {
        int32_t before = slot_start[2 * i], after = slot_start[2 * i + 1];
        moves.label[i] = slot_start[2 * i] = next;
        moves.resume[i] = i && is_call(&code->items[i - 1]) ? slot_start[2 * i - 1] : next;
        moves.itself[i] = next + before;
        slot_start[2 * i + 1] = moves.itself[i] + (i < count && !edit->deleted[i]);
        next = slot_start[2 * i + 1] + after;
    }
    return moves;
}

static Instructions merge(Edit *edit, const Moves *moves, int32_t *slot_start) {
    Kernel *kernel = edit->kernel;
    size_t old_count = kernel->code.count, count = (size_t)moves->itself[old_count];
    // Without insertions the list only closes up, which needs no copy.
    Instruction *items =
        edit->insertions.count ? NEW_RAW(kernel->arena, Instruction, count) : kernel->code.items;
    uint8_t *lost_waits = NEW(edit->arena, uint8_t, count + 1);
    for (size_t i = 0; i < old_count; i++)
        if (edit->deleted[i])
            lost_waits[moves->itself[i]] |= kernel->code.items[i].control.wait_mask | GAP;
        else if (&items[moves->itself[i]] != &kernel->code.items[i])
            items[moves->itself[i]] = kernel->code.items[i];
    VEC_EACH (insertion, &edit->insertions)
        items[slot_start[insertion->slot]++] = insertion->instruction;
    for (size_t i = 0; i < count; i++)
        if (lost_waits[i]) {
            items[i].marks |= INSTRUCTION_AFTER_GAP;
            items[i].control.wait_mask |= lost_waits[i] & ~GAP;
        }
    return (Instructions){items, count, count};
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
    int32_t *slot_start = NEW(edit->arena, int32_t, 2 * edit->kernel->code.count + 2);
    Moves moves = plan_moves(edit, slot_start);
    edit->kernel->code = merge(edit, &moves, slot_start);
    move_labels(edit, &moves);
    edit->labels = moves.label;
    return true;
}

bool edit_move_blocks(const Edit *edit, Arena *arena, Cfg *cfg) {
    if (edit->alters_flow)
        return false;
    size_t count = edit->kernel->code.count;
    if (count > (size_t)cfg->blocks.items[cfg->blocks.count - 1].end)
        cfg->block_of = NEW_RAW(arena, int32_t, count + 1);
    cfg->block_of[count] = -1;
    VEC_EACH (block, &cfg->blocks) {
        block->first = edit->labels[block->first];
        block->end = edit->labels[block->end];
        if (block->first == block->end)
            return false;
        for (int32_t index = block->first; index < block->end; index++)
            cfg->block_of[index] = (int32_t)(block - cfg->blocks.items);
    }
    return true;
}
