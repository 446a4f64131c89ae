#include "program/assembler/reconcile.h"

#include "decoder/section.h"
#include "program/assembler/editable.h"
#include "program/transfer.h"

static void mark_copies(Kernel *kernel, const Kernel *original, const int32_t *new_index) {
    for (int32_t i = 0; i < (int32_t)kernel->code.count; i++) {
        Instruction *instruction = &kernel->code.items[i];
        int32_t old = section_index_at(kernel->arch, &original->code, instruction->origin);
        if (old < 0 || new_index[old] == i)
            continue;
        instruction->marks |= INSTRUCTION_EDITED;
        if (!(instruction->marks & INSTRUCTION_PINNED))
            instruction->origin = NO_ORIGIN;
    }
}

static void mark_gaps(Kernel *kernel, const Kernel *original, const int32_t *new_index) {
    uint8_t lost_waits = 0;
    for (size_t old = 0; old < original->code.count; old++) {
        if (new_index[old] < 0) {
            lost_waits |= original->code.items[old].control.wait_mask;
            continue;
        }
        Instruction *instruction = &kernel->code.items[new_index[old]];
        bool in_sequence =
            old ? new_index[old - 1] >= 0 && new_index[old - 1] + 1 == new_index[old] : !new_index[old];
        if (!in_sequence)
            instruction->marks |= INSTRUCTION_AFTER_GAP | INSTRUCTION_EDITED;
        instruction->control.wait_mask |= lost_waits;
        lost_waits = 0;
    }
}

// New instructions belong to the original one that follows them, as far back as the nearest label.
static void find_places(Kernel *kernel, const Kernel *original, const int32_t *new_index) {
    if (!original->places.count)
        return;
    Labels labels = number_labels(kernel->arena, kernel);
    const Instruction *code = kernel->code.items;
    Place *places =
        arena_copy(kernel->arena, original->places.items, original->places.count * sizeof *places);
    kernel->places.items = places;
    kernel->places.count = kernel->places.capacity = original->places.count;
    places[original->code.count].index = (int32_t)kernel->code.count;
    for (size_t old = original->code.count; old-- > 1;) {
        int32_t index = new_index[old];
        bool after_call = is_call(&original->code.items[old - 1]) && new_index[old - 1] >= 0;
        while (index > 0 && labels.numbers[index] < 0 && code[index - 1].origin == NO_ORIGIN)
            index--;
        index = after_call ? new_index[old - 1] + 1 : index;
        places[old].index = index < 0 ? places[old + 1].index : MIN(index, places[old + 1].index);
    }
}

static bool same_tables(const Kernel *a, const Kernel *b) {
    if (a->jump_tables.count != b->jump_tables.count)
        return false;
    for (size_t i = 0; i < a->jump_tables.count; i++) {
        const Indices *x = &a->jump_tables.items[i].targets, *y = &b->jump_tables.items[i].targets;
        if (x->count != y->count || memcmp(x->items, y->items, x->count * sizeof *x->items) != 0)
            return false;
    }
    return true;
}

static bool same_code(const Kernel *a, const Kernel *b) {
    if (a->code.count != b->code.count)
        return false;
    for (size_t i = 0; i < a->code.count; i++) {
        const Instruction *x = &a->code.items[i], *y = &b->code.items[i];
        if (x->marks != y->marks || x->target != y->target ||
            memcmp(&x->control, &y->control, sizeof x->control) != 0)
            return false;
    }
    return true;
}

bool reconcile_with_original(Kernel *kernel, const Kernel *original, const int32_t *new_index) {
    mark_copies(kernel, original, new_index);
    mark_gaps(kernel, original, new_index);
    find_places(kernel, original, new_index);
    const Resources *before = &original->resources;
    Resources *after = &kernel->resources;
    if (before->stack_bytes != UINT32_MAX)
        after->stack_bytes =
            MAX(before->stack_bytes, before->frame_bytes) - before->frame_bytes + after->frame_bytes;
    return !same_code(kernel, original) || !same_tables(kernel, original) ||
           after->registers != before->registers || after->frame_bytes != before->frame_bytes ||
           after->shared_bytes != before->shared_bytes;
}
