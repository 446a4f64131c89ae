#include "rewriter/passes/merge_accesses.h"

#include <stdlib.h>

#include "rewriter/analysis/alignment_tests.h"
#include "rewriter/analysis/forecast.h"
#include "rewriter/target/conditions.h"
#include "rewriter/target/fences.h"

enum { MAX_ADDITIONS = 4, MAX_BLOCKS_PASSED = 16 };

Value *source_of(Value *value) {
    while (value->def && value->def->op == IR_COPY && !value->def->guard &&
           result_number(value) < value->def->output_count)
        value = value->def->args[result_number(value)].value;
    return value;
}

// Moves a 64-bit addition of an unsigned constant from the base to the offset.
static bool peel_addition(Access *access) {
    const Inst *low = operation_of(access->base[0]), *high = operation_of(access->base[1]);
    if (!low || !high || low->op != IR_SUM || low->input_count != 2 || high->op != IR_CARRY_SUM ||
        high->args[2].value->def != low || !runs_whenever(low, access->inst) ||
        !runs_whenever(high, access->inst) || !runs_whenever(low, high))
        return false;
    uint32_t addend, upper_addend;
    EACH_INPUT (input, low)
        if (!is_whole(input) || input->negated)
            return false;
    if (!constant_of(low->args[1].value, &addend) || !constant_of(high->args[0].value, &upper_addend) ||
        upper_addend)
        return false;
    access->offset += addend;
    access->base[0] = source_of(low->args[0].value);
    access->base[1] = source_of(high->args[1].value);
    return true;
}

static Access describe(Inst *inst, uint32_t run, const BasicBlock *home) {
    const Memory *memory = &inst->memory;
    Access access = {inst,
                     {source_of(inst->args[INPUT_BASE].value), source_of(inst->args[INPUT_BASE_HIGH].value)},
                     memory->offset,
                     run,
                     memory->space <= SPACE_SHARED && memory->bytes < WIDEST_ACCESS &&
                         !(inst->effects & EFFECT_PINNED),
                     inst->op == IR_LOAD && memory->space != SPACE_SHARED ? home : inst->block};
    // With no displacement in the instruction, the compiler adds each one to the base.
    if (memory->like && loads_through_texture_unit(memory->like))
        for (int i = 0; i < MAX_ADDITIONS && peel_addition(&access);)
            i++;
    return access;
}

static unsigned count_operands(const Inst *inst) {
    return (inst->guard ? (unsigned)(inst->guard - inst->args) : inst->arg_count) - inst->input_count;
}

// All but the base, the offset, the size and the data.
static bool are_alike(const Inst *a, const Inst *b) {
    const Instruction *x = a->memory.like, *y = b->memory.like;
    bool same =
        a->op == b->op && a->memory.space == b->memory.space && runs_whenever(a, b) && runs_whenever(b, a) &&
        a->args[INPUT_BASE].shift == b->args[INPUT_BASE].shift &&
        source_of(a->args[INPUT_UNIFORM_BASE].value) == source_of(b->args[INPUT_UNIFORM_BASE].value) &&
        count_operands(a) == count_operands(b) && (x && y ? differ_in_size_only(x, y) : x == y);
    for (unsigned i = 0; same && i < count_operands(a); i++)
        same = source_of(a->args[a->input_count + i].value) == source_of(b->args[b->input_count + i].value);
    return same;
}

bool have_one_base(const Access *a, const Access *b) {
    return a->base[0] == b->base[0] && a->base[1] == b->base[1] && are_alike(a->inst, b->inst);
}

bool are_neighbours(const Access *a, const Access *b) {
    return a->may_merge && b->may_merge && llabs(a->offset - b->offset) < WIDEST_ACCESS &&
           a->home == b->home && have_one_base(a, b);
}

static bool has_neighbours(const AccessList *list) {
    const Access *accesses = list->accesses.items;
    for (size_t i = 0; i < list->accesses.count; i++)
        for (size_t j = i + 1;
             j < MIN(i + MERGE_WINDOW, list->accesses.count) && accesses[j].run == accesses[i].run; j++)
            if (are_neighbours(&accesses[i], &accesses[j]))
                return true;
    return false;
}

// Whether control that leaves the block of rank `first` comes to that of rank `last`, once only, through the
// blocks between them. Exits and calls among those end a run anyway.
static bool run_in_step(const Function *function, uint32_t first, uint32_t last) {
    for (uint32_t rank = first; rank < last; rank++) {
        const BasicBlock *from = function->order.items[rank], *to = function->order.items[rank + 1];
        if (!from->successors.count)
            return false;
        EACH_BLOCK_OF (successor, from->successors)
            if (successor->rank <= first || successor->rank > last)
                return false;
        EACH_BLOCK_OF (predecessor, to->predecessors)
            if (predecessor->rank < first || predecessor->rank >= last)
                return false;
    }
    return true;
}

// `homes` has those of the earlier blocks with accesses.
static const BasicBlock *find_home(const Function *function, const BasicBlock *const *homes,
                                   const BasicBlock *block) {
    for (const BasicBlock *above = block->dominator;
         above && block->rank - above->rank <= MAX_BLOCKS_PASSED + 1; above = above->dominator)
        if (homes[above->id] && run_in_step(function, above->rank, block->rank))
            return homes[above->id];
    return block;
}

AccessList list_accesses(Arena *arena, const Function *function) {
    AccessList list = {arena, .function = function};
    uint32_t run = 0;
    const BasicBlock **homes = NEW(arena, const BasicBlock *, function->blocks.count);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (is_access(inst) && inst->memory.is_weak) {
                if (!homes[block->id])
                    homes[block->id] = find_home(function, homes, block);
                VEC_PUSH(arena, &list.accesses, describe(inst, run, homes[block->id]));
            } else if (is_access(inst) || (inst->effects & EFFECT_ORDERS && !only_steers(inst))) {
                run++;
            }
    if (has_neighbours(&list)) {
        list.alignments = find_alignments(arena, function);
        list.numbers = number_insts(arena, function);
        list.last_fence = find_last_fence(function);
        list.aligned_paths = find_aligned_paths(arena, function);
    }
    return list;
}
