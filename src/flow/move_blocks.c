// Fits a graph to edited code, which costs far less than building it anew.
#include "flow/edit.h"
#include "flow/graph.h"

// A block that has lost all its instructions only falls through, so the next one takes over its edges. False
// when that might change more: it began the code or a loop, ended the code, or had no edges.
static bool drop_empty_blocks(Arena *arena, Cfg *cfg) {
    Block *blocks = cfg->blocks.items;
    int32_t count = (int32_t)cfg->blocks.count, kept = 0, *new_number = NEW_RAW(arena, int32_t, count);
    for (int32_t number = 0; number < count; number++) {
        bool is_empty = blocks[number].first == blocks[number].end;
        if (is_empty &&
            (!number || number + 1 == count || blocks[number].loop == number || !blocks[number].reachable))
            return false;
        new_number[number] = kept;
        kept += !is_empty;
    }
    int32_t *last_owner = NEW(arena, int32_t, kept);
    for (int32_t number = 0; number < count; number++) {
        Block old = blocks[number];
        if (old.first == old.end)
            continue;
        VEC_EACH (successor, &old.successors)
            *successor = new_number[*successor];
        remove_repeats(&old.successors, number, last_owner);
        blocks[new_number[number]] = (Block){.first = old.first,
                                             .end = old.end,
                                             .successors = old.successors,
                                             .dominator = -1,
                                             .loop = old.loop < 0 ? -1 : new_number[old.loop],
                                             .loop_depth = old.loop_depth};
    }
    cfg->blocks.count = kept;
    find_dominators(arena, cfg);
    return true;
}

bool edit_move_blocks(const Edit *edit, Arena *arena, Cfg *cfg) {
    if (edit->alters_flow)
        return false;
    if (!edit->labels)
        return true;
    size_t count = edit->kernel->code.count;
    if (count > (size_t)cfg->blocks.items[cfg->blocks.count - 1].end)
        cfg->block_of = NEW_RAW(arena, int32_t, count + 1);
    bool some_are_empty = false;
    VEC_EACH (block, &cfg->blocks) {
        block->first = edit->labels[block->first];
        block->end = edit->labels[block->end];
        some_are_empty |= block->first == block->end;
    }
    if (some_are_empty && !drop_empty_blocks(arena, cfg))
        return false;
    memset(cfg->block_of, 0, count * sizeof *cfg->block_of);
    VEC_EACH (block, &cfg->blocks)
        cfg->block_of[block->end] = 1;
    number_blocks(cfg->block_of, count);
    return true;
}
