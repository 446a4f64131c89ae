#include "flow/edit.h"

#include <assert.h>

#include "decoder/shape_cache.h"
#include "encoder/encode.h"
#include "encoder/parse.h"
#include "flow/transfer.h"

Edit edit_begin(Arena *arena, Kernel *kernel) {
    return (Edit){.arena = arena, .kernel = kernel, .deleted = NEW(arena, bool, kernel->code.count)};
}

// Its parts may be the caller's, and its memo that of what it was made from.
static void adopt(const Kernel *kernel, Instruction *instruction) {
    if (adopt_shape(kernel, instruction))
        return;
    own_parts(instruction, NEW_RAW(kernel->arena, Parts, 1));
    instruction->memo = NULL;
}

static Instruction as_new(const Edit *edit, const Instruction *instruction) {
    Instruction copy = *instruction;
    adopt(edit->kernel, &copy);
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
    note_change(edit, old);
    note_change(edit, instruction);
    if (old->joins && !replacement.joins) {
        bool same_guard = old->guard == replacement.guard && old->guard_negated == replacement.guard_negated;
        if (!same_guard || !set_join_flag(edit->kernel->arena, edit->kernel->arch, &replacement, true))
            detach_join(edit, index);
    }
    adopt(edit->kernel, &replacement);
    replacement.origin = old->origin;
    replacement.control = old->control;
    replacement.marks |= (old->marks & INSTRUCTION_AFTER_GAP) | INSTRUCTION_EDITED;
    *old = replacement;
}

bool edit_rename(Edit *edit, int32_t index, const int distances[static MAX_OPERANDS]) {
    const Arch *arch = edit->kernel->arch;
    Instruction *old = &edit->kernel->code.items[index], renamed = *old;
    Parts parts;
    own_parts(&renamed, &parts);
    bool fits = true;
    for (unsigned i = 0; i < renamed.operand_count; i++) {
        parts.operands[i].reg += distances[i];
        fits &=
            !distances[i] || encode_operand(arch, renamed.form, i, &renamed.operands[i], 0, &renamed.word);
    }
    // Nearly always the word with new numbers is right, and its shape shows that it is.
    if (fits && adopt_shape(edit->kernel, &renamed)) {
        note_change(edit, old);
        renamed.marks |= INSTRUCTION_EDITED;
        *old = renamed;
        return true;
    }
    if (!reselect_form(arch, &parts, &renamed))
        return false;
    edit_replace(edit, index, &renamed);
    return true;
}

void edit_delete(Edit *edit, int32_t index) {
    note_change(edit, &edit->kernel->code.items[index]);
    detach_join(edit, index);
    edit->deleted[index] = true;
}

static void insert(Edit *edit, int32_t slot, const Instruction *instruction) {
    VEC_PUSH(edit->arena, &edit->insertions, (Insertion){slot, as_new(edit, instruction)});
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

// The old instructions [first, end) all move by `shift`.
typedef struct {
    int32_t first, end, shift;
} Run;

// The waits of a deleted instruction, and the new index of the one that takes them over.
typedef struct {
    int32_t heir;
    uint8_t waits;
} Gap;

typedef struct {
    Moves moves;
    VEC(Run) runs;
    VEC(Gap) gaps;
    int32_t *inserted_at; // the new index of each insertion
} Plan;

// The insertions of each slot, as lists in their order. Both arrays hold an insertion's number plus one, or
// 0.
typedef struct {
    uint32_t *first; // by slot
    uint32_t *next;  // by insertion
} Slots;

static Slots fill_slots(Edit *edit, bool *disturbed) {
    Slots slots = {NEW(edit->arena, uint32_t, 2 * edit->kernel->code.count + 2),
                   NEW_RAW(edit->arena, uint32_t, edit->insertions.count)};
    for (size_t i = edit->insertions.count; i-- > 0;) {
        int32_t slot = edit->insertions.items[i].slot;
        slots.next[i] = slots.first[slot];
        slots.first[slot] = i + 1;
        disturbed[slot / 2] = true;
    }
    return slots;
}

// Returns the index after the last.
static int32_t place_insertions(Plan *plan, const Slots *slots, int32_t slot, int32_t next) {
    for (uint32_t number = slots->first[slot]; number; number = slots->next[number - 1])
        plan->inserted_at[number - 1] = next++;
    return next;
}

static void add_run(Edit *edit, Plan *plan, Run run) {
    if (run.first == run.end)
        return;
    Run *runs = plan->runs.items;
    size_t count = plan->runs.count;
    if (count && runs[count - 1].end == run.first && runs[count - 1].shift == run.shift)
        runs[count - 1].end = run.end;
    else
        VEC_PUSH(edit->arena, &plan->runs, run);
}

// Takes whole runs of instructions between those that are deleted or have insertions beside them.
static Plan plan_moves(Edit *edit) {
    const Instruction *code = edit->kernel->code.items;
    int32_t count = (int32_t)edit->kernel->code.count, next = 0, after_call = 0;
    Moves moves = {NEW_RAW(edit->arena, int32_t, count + 1), NEW_RAW(edit->arena, int32_t, count + 1),
                   NEW_RAW(edit->arena, int32_t, count + 1)};
    Plan plan = {moves, .inserted_at = NEW_RAW(edit->arena, int32_t, edit->insertions.count)};
    bool *disturbed = memcpy(NEW_RAW(edit->arena, bool, count + 1), edit->deleted, count);
    disturbed[count] = true;
    Slots slots = fill_slots(edit, disturbed);
    for (int32_t first = 0, index; first <= count; first = index + 1) {
        index = (int32_t)((bool *)memchr(disturbed + first, true, count + 1 - first) - disturbed);
        int32_t shift = next - first;
        add_run(edit, &plan, (Run){first, index, shift});
        for (int32_t i = first; i <= index; i++)
            moves.label[i] = moves.itself[i] = moves.resume[i] = i + shift;
        moves.resume[first] -= after_call;
        next = moves.itself[index] = place_insertions(&plan, &slots, 2 * index, index + shift);
        if (index == count)
            break;
        if (edit->deleted[index])
            VEC_PUSH(edit->arena, &plan.gaps, (Gap){next, code[index].control.wait_mask});
        else
            add_run(edit, &plan, (Run){index, index + 1, next++ - index});
        int32_t end = place_insertions(&plan, &slots, 2 * index + 1, next);
        after_call = is_call(&code[index]) ? end - next : 0;
        next = end;
    }
    return plan;
}

static void move_run(Instruction *to, const Instruction *from, const Run *run) {
    memmove(to + run->first + run->shift, from + run->first, (run->end - run->first) * sizeof *to);
}

static void merge(Edit *edit, const Plan *plan) {
    Instructions *code = &edit->kernel->code;
    const Instruction *old = code->items;
    code->count = plan->moves.itself[code->count];
    if (code->count > code->capacity) {
        code->capacity = code->count + code->count / 8;
        code->items = NEW_RAW(edit->kernel->arena, Instruction, code->capacity);
    }
    // In this order no run lands on one that has yet to move.
    VEC_EACH (run, &plan->runs)
        if (run->shift < 0 || code->items != old)
            move_run(code->items, old, run);
    for (size_t i = plan->runs.count; code->items == old && i-- > 0;)
        if (plan->runs.items[i].shift > 0)
            move_run(code->items, old, &plan->runs.items[i]);
    for (size_t i = 0; i < edit->insertions.count; i++)
        code->items[plan->inserted_at[i]] = edit->insertions.items[i].instruction;
    VEC_EACH (gap, &plan->gaps)
        if ((size_t)gap->heir < code->count) {
            code->items[gap->heir].marks |= INSTRUCTION_AFTER_GAP;
            code->items[gap->heir].control.wait_mask |= gap->waits;
        }
}

static void move_labels(Edit *edit, const Moves *moves) {
    Kernel *kernel = edit->kernel;
    Instruction *code = kernel->code.items,
                **labelled = NEW_RAW(edit->arena, Instruction *, kernel->code.count);
    size_t labelled_count = 0;
    for (size_t i = 0, count = kernel->code.count; i < count; i++) {
        labelled[labelled_count] = &code[i];
        labelled_count += code[i].target != NO_TARGET;
    }
    for (size_t i = 0; i < labelled_count; i++) {
        int32_t label = moves->label[labelled[i]->target], resume = moves->resume[labelled[i]->target];
        labelled[i]->target = label != resume && holds_return_address(labelled[i]) ? resume : label;
    }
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
    if (!edit->insertions.count && !memchr(edit->deleted, true, edit->kernel->code.count))
        return true;
    Plan plan = plan_moves(edit);
    merge(edit, &plan);
    move_labels(edit, &plan.moves);
    edit->labels = plan.moves.label;
    return true;
}
