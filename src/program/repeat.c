#include "program/repeat.h"

#include "program/transfer.h"

uint32_t *count_labels(Arena *arena, const Kernel *kernel) {
    uint32_t *counts = NEW(arena, uint32_t, kernel->code.count + 1);
    VEC_EACH (instruction, &kernel->code)
        if (instruction->target != NO_TARGET)
            counts[instruction->target]++;
    VEC_EACH (table, &kernel->jump_tables)
        VEC_EACH (target, &table->targets)
            counts[*target]++;
    return counts;
}

static bool is_past_start(Repetition loop, int32_t index) {
    return index > loop.first && index < loop.end;
}

// Symbols, relocations and tables describe calls, returns and indexed branches once.
static bool can_copy(const Instruction *instruction) {
    Transfer transfer = transfer_of(instruction);
    return !is_call(instruction) && transfer != TRANSFER_TABLE && transfer != TRANSFER_RETURN &&
           transfer != TRANSFER_UNFOLLOWED && !holds_return_address(instruction) &&
           !(instruction->marks & (INSTRUCTION_RELOCATED | INSTRUCTION_HOLDS_LEPC));
}

static bool is_entered_from_within(const Cfg *cfg, const Block *block, Repetition loop) {
    VEC_EACH (predecessor, &block->predecessors) {
        int32_t from = cfg->blocks.items[*predecessor].first;
        if (from < loop.first || from >= loop.end)
            return false;
    }
    return true;
}

bool can_repeat(const Kernel *kernel, const Cfg *cfg, const uint32_t *label_counts, Repetition loop) {
    const Instruction *back = &kernel->code.items[loop.end - 1];
    if (back->target != loop.first || back->joins || back->marks & INSTRUCTION_PINNED)
        return false;
    uint32_t foreign_labels = 0;
    for (int32_t index = loop.first; index < loop.end; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        const Block *block = block_at(cfg, index);
        bool is_inner = index > loop.first;
        if (!can_copy(instruction) || (instruction != back && instruction->target == loop.first) ||
            (is_inner && block->first == index && !is_entered_from_within(cfg, block, loop)))
            return false;
        foreign_labels += (is_inner ? label_counts[index] : 0) - is_past_start(loop, instruction->target);
    }
    return !foreign_labels;
}

// By instruction, and for the end of the code: the index of its first copy.
static int32_t *find_first_copies(Arena *arena, const Kernel *kernel, const Repetitions *loops) {
    int32_t *moved = NEW(arena, int32_t, kernel->code.count + 1), added = 0;
    VEC_EACH (loop, loops)
        moved[loop->end] = (int32_t)(loop->trips - 1) * (loop->end - loop->first);
    for (int32_t index = 0; index <= (int32_t)kernel->code.count; index++) {
        added += moved[index];
        moved[index] = index + added;
    }
    return moved;
}

static void append_copy(Kernel *copy, const Kernel *kernel, const int32_t *moved, Repetition part,
                        uint32_t trip) {
    for (int32_t index = part.first; index < part.end; index++) {
        Instruction instruction = kernel->code.items[index];
        int32_t target = instruction.target;
        if (target != NO_TARGET)
            instruction.target =
                moved[target] + (is_past_start(part, target) ? (int32_t)trip * (part.end - part.first) : 0);
        VEC_PUSH(copy->arena, &copy->code, instruction);
    }
}

static void move_labels(Kernel *copy, const Kernel *kernel, const int32_t *moved) {
    VEC_EACH (place, &kernel->places)
        VEC_PUSH(copy->arena, &copy->places, (Place){place->offset, moved[place->index]});
    VEC_EACH (table, &kernel->jump_tables) {
        JumpTable moved_table = *table;
        moved_table.branch = moved[table->branch];
        moved_table.targets = (Indices){0};
        VEC_EACH (target, &table->targets)
            VEC_PUSH(copy->arena, &moved_table.targets, moved[*target]);
        VEC_PUSH(copy->arena, &copy->jump_tables, moved_table);
    }
}

// `branches` is in code order. What follows a branch takes over its waits and its labels.
static Kernel without_branches(const Kernel *kernel, const Indices *branches) {
    Kernel shorter = {kernel->arena, kernel->arch, kernel->function, .resources = kernel->resources,
                      .appended_constants = kernel->appended_constants};
    int32_t *moved = NEW(kernel->arena, int32_t, kernel->code.count + 1);
    size_t gone = 0;
    uint8_t waits = 0;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        Instruction instruction = kernel->code.items[index];
        instruction.marks |= gone && branches->items[gone - 1] == index - 1 ? INSTRUCTION_AFTER_GAP : 0;
        instruction.control.wait_mask |= waits;
        bool goes = gone < branches->count && branches->items[gone] == index;
        waits = goes ? instruction.control.wait_mask : 0;
        gone += goes;
        if (!goes)
            VEC_PUSH(shorter.arena, &shorter.code, instruction);
        moved[index + 1] = (int32_t)shorter.code.count;
    }
    VEC_EACH (instruction, &shorter.code)
        instruction->target = instruction->target == NO_TARGET ? NO_TARGET : moved[instruction->target];
    move_labels(&shorter, kernel, moved);
    return shorter;
}

Kernel repeat_loops(Arena *arena, const Kernel *kernel, const Repetitions *loops) {
    Kernel copy = {arena, kernel->arch, kernel->function, .resources = kernel->resources,
                   .appended_constants = kernel->appended_constants};
    const int32_t *moved = find_first_copies(arena, kernel, loops);
    Indices branches = {0};
    int32_t next = 0;
    VEC_EACH (loop, loops) {
        append_copy(&copy, kernel, moved, (Repetition){next, .end = loop->first}, 0);
        for (uint32_t trip = 0; trip < loop->trips; trip++) {
            append_copy(&copy, kernel, moved, *loop, trip);
            VEC_PUSH(arena, &branches, (int32_t)copy.code.count - 1);
        }
        next = loop->end;
    }
    append_copy(&copy, kernel, moved, (Repetition){next, .end = (int32_t)kernel->code.count}, 0);
    move_labels(&copy, kernel, moved);
    return without_branches(&copy, &branches);
}
