#include "rewriter/codegen/intervals.h"

#include "rewriter/analysis/liveness.h"
#include "rewriter/codegen/operands.h"

uint32_t *find_contents(Arena *arena, const Function *function) {
    uint32_t *contents = NEW_RAW(arena, uint32_t, function->value_count);
    for (uint32_t id = 0; id < function->value_count; id++)
        contents[id] = id;
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            if (is_plain_copy(inst))
                contents[inst->results[0]->id] = contents[inst->args[0].value->id];
    return contents;
}

// The code is walked backwards, so each value's ranges come in reverse.
typedef struct {
    Arena *arena;
    Intervals intervals;
    const uint32_t *contents;
} Walk;

// Until its definition is met, a value is taken to be live from the start of the block.
static void add_range(Walk *walk, const Value *value, uint32_t from, uint32_t to) {
    LiveRanges *ranges = &walk->intervals.ranges[value->id];
    if (ranges->count && ranges->items[ranges->count - 1].from <= to) {
        LiveRange *last = &ranges->items[ranges->count - 1];
        *last = (LiveRange){from, MAX(last->to, to), last->contents, 0};
    } else {
        VEC_PUSH(walk->arena, ranges, (LiveRange){from, to, walk->contents[value->id], 0});
    }
}

static void define(Walk *walk, const Value *value, uint32_t point) {
    if (is_allocated(value))
        add_range(walk, value, point, point + 1);
}

static void walk_block(Walk *walk, const BasicBlock *block, const Values *live_out) {
    uint32_t start = walk->intervals.block_start[block->id], point = walk->intervals.block_end[block->id];
    VEC_EACH (value, live_out)
        add_range(walk, *value, start, point);
    EACH_INST_BACKWARDS (inst, block) {
        if (inst->op == IR_PHI) {
            define(walk, inst->results[0], start);
            continue;
        }
        point -= 2;
        EACH_RESULT (result, inst)
            define(walk, result, point + 1);
        EACH_ARG (arg, inst)
            if (is_allocated(arg->value) && !is_undefined(arg->value))
                add_range(walk, arg->value, start, point + 1 + is_read_late(inst, arg));
    }
}

static void reverse(LiveRanges *ranges) {
    for (size_t low = 0, high = ranges->count; low + 1 < high; low++) {
        LiveRange first = ranges->items[low];
        ranges->items[low] = ranges->items[--high];
        ranges->items[high] = first;
    }
}

// A block starts with a pair of points of its own, where its phis are defined.
static void number_points(Intervals *intervals, const Function *function) {
    EACH_BLOCK_OF (block, function->blocks) {
        intervals->block_start[block->id] = intervals->point_count;
        intervals->point_count += 2;
        for (const Inst *inst = block->first; inst && block->reachable; inst = inst->next)
            intervals->point_count += inst->op == IR_PHI ? 0 : 2;
        intervals->block_end[block->id] = intervals->point_count;
    }
}

Intervals find_intervals(Arena *arena, const Function *function) {
    size_t block_count = function->blocks.count;
    Walk walk = {arena,
                 {.ranges = NEW(arena, LiveRanges, function->value_count),
                  .block_start = NEW_RAW(arena, uint32_t, block_count),
                  .block_end = NEW_RAW(arena, uint32_t, block_count)},
                 find_contents(arena, function)};
    number_points(&walk.intervals, function);
    const Values *live_out = find_live_out(arena, function);
    for (size_t id = block_count; id-- > 0;)
        if (function->blocks.items[id]->reachable)
            walk_block(&walk, function->blocks.items[id], &live_out[id]);
    for (uint32_t id = 0; id < function->value_count; id++)
        reverse(&walk.intervals.ranges[id]);
    return walk.intervals;
}
