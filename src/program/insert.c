#include "program/insert.h"

#include "program/transfer.h"

// New indices, for each old index and for the end of the code.
typedef struct {
    int32_t *label;  // where branches to it go
    int32_t *itself; // where it is
    int32_t *resume; // where a call just before it returns to
} Moves;

typedef VEC(const Instruction *) Slot;

static void append_slot(Arena *arena, Instructions *code, const Slot *slot) {
    VEC_EACH (instruction, slot) {
        VEC_PUSH(arena, code, **instruction);
        code->items[code->count - 1].marks |= INSTRUCTION_EDITED;
    }
}

static Moves rebuild_code(Arena *scratch, Kernel *kernel, const Insertions *insertions) {
    size_t count = kernel->code.count, total = count + insertions->count;
    Slot *before = NEW(scratch, Slot, count + 1), *after = NEW(scratch, Slot, count);
    VEC_EACH (insertion, insertions)
        VEC_PUSH(scratch, &(insertion->is_after ? after : before)[insertion->index], &insertion->instruction);
    Moves moves = {NEW(scratch, int32_t, count + 1), NEW(scratch, int32_t, count + 1),
                   NEW(scratch, int32_t, count + 1)};
    Instructions code = {NEW_RAW(kernel->arena, Instruction, total), 0, total};
    for (size_t index = 0; index <= count; index++) {
        moves.label[index] = (int32_t)code.count;
        append_slot(kernel->arena, &code, &before[index]);
        moves.itself[index] = (int32_t)code.count;
        if (index == count)
            break;
        const Instruction *old = &kernel->code.items[index];
        VEC_PUSH(kernel->arena, &code, *old);
        append_slot(kernel->arena, &code, &after[index]);
        moves.resume[index + 1] = is_call(old) ? moves.itself[index] + 1 : (int32_t)code.count;
    }
    kernel->code = code;
    return moves;
}

void insert_instructions(Arena *scratch, Kernel *kernel, const Insertions *insertions) {
    Moves moves = rebuild_code(scratch, kernel, insertions);
    VEC_EACH (instruction, &kernel->code)
        if (instruction->target != NO_TARGET)
            instruction->target =
                (holds_return_address(instruction) ? moves.resume : moves.label)[instruction->target];
    VEC_EACH (table, &kernel->jump_tables) {
        table->branch = moves.itself[table->branch];
        VEC_EACH (target, &table->targets)
            *target = moves.label[*target];
    }
    VEC_EACH (place, &kernel->places)
        place->index = moves.resume[place->index];
    if (kernel->places.count)
        kernel->places.items[kernel->places.count - 1].index = (int32_t)kernel->code.count;
}
