#include "support/shifted_code.h"

enum { STEP = 8 };

// Replaces the `removed` bytes at `at` with `added` zeros.
static FunctionUpdate splice(Arena *arena, const CubinFunction *function, size_t at, size_t removed,
                             size_t added) {
    Bytes old = function->code;
    at = MIN(at, old.size - removed);
    uint8_t *code = arena_alloc(arena, old.size - removed + added, 1);
    memcpy(code, old.data, at);
    memcpy(code + at + added, old.data + at + removed, old.size - at - removed);
    FunctionUpdate update = {.code = {code, old.size - removed + added}, .resources = function->resources};
    for (size_t offset = 0; offset <= old.size; offset += STEP) {
        OffsetPair pair = {offset, offset < at ? offset : MAX(offset, at + removed) - removed + added};
        VEC_PUSH(arena, &update.places, pair);
        if (offset < old.size && (offset < at || offset >= at + removed))
            VEC_PUSH(arena, &update.instructions, pair);
    }
    return update;
}

FunctionUpdate update_with_gap(Arena *arena, const CubinFunction *function, uint32_t at, uint32_t gap) {
    return splice(arena, function, at, 0, gap);
}

FunctionUpdate update_without_gap(Arena *arena, const CubinFunction *function, uint32_t at, uint32_t gap) {
    return splice(arena, function, at, gap, 0);
}

FunctionUpdate *updates_with_gap(Arena *arena, const Cubin *cubin, uint32_t at, uint32_t gap) {
    FunctionUpdate *updates = NEW(arena, FunctionUpdate, cubin->functions.count);
    for (size_t index = 0; index < cubin->functions.count; index++)
        if (!cubin->functions.items[index].immovable && cubin->functions.items[index].code.size)
            updates[index] = update_with_gap(arena, &cubin->functions.items[index], at, gap);
    return updates;
}
