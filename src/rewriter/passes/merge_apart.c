#include "rewriter/passes/merge_apart.h"

#include <stdlib.h>

#include "rewriter/analysis/pitches.h"

// Addresses within CLOSE bytes count as close. That covers the accesses within REACH of an obstacle, and the
// other lanes' too where a warp takes consecutive packets.
enum { CLOSE = 1024, REACH = 256 };

bool has_plain_address(const Inst *access) {
    const Arg *base = &access->args[INPUT_BASE];
    uint32_t uniform;
    return !access->guard && access->memory.space <= SPACE_GLOBAL && is_whole(base) &&
           base->value->file == FILE_GENERAL &&
           constant_of(access->args[INPUT_UNIFORM_BASE].value, &uniform) && !uniform;
}

static const Value *tested_pointer(const Function *function, const Inst *access) {
    return has_plain_address(access) ? pointer_origin(function, access->args[INPUT_BASE].value) : NULL;
}

bool add_obstacle(const Function *function, Obstacles *obstacles, const Inst *access, const Inst *other) {
    // Through one pointer, lanes may well hand data to each other, and __syncwarp may leave no instruction.
    const Value *first = tested_pointer(function, access), *second = tested_pointer(function, other);
    if (!first || !second || first == second)
        return false;
    Obstacle obstacle = {copy_source(other->args[INPUT_BASE].value), other->memory.offset};
    if (obstacle.base->file != FILE_GENERAL)
        obstacle.base = other->args[INPUT_BASE].value;
    for (const Obstacle *old = obstacles->items; old < obstacles->items + obstacles->count; old++)
        if (old->base == obstacle.base && llabs((int64_t)old->offset - obstacle.offset) <= REACH)
            return true;
    if (obstacles->count == MAX_OBSTACLES)
        return false;
    obstacles->items[obstacles->count++] = obstacle;
    return true;
}

bool are_known_at(const Obstacles *obstacles, const Inst *inst, const uint32_t *numbers) {
    for (unsigned i = 0; i < obstacles->count; i++) {
        const Inst *def = obstacles->items[i].base->def;
        // A load may itself be merged, and its results replaced.
        if (def->op == IR_LOAD || numbers[def->id] >= numbers[inst->id])
            return false;
    }
    return true;
}

// Only the low words are compared, so addresses a multiple of 4 GiB apart are taken to be close.
Value *build_distance_test(Builder *builder, const Obstacles *obstacles, const Inst *access) {
    Value *apart = NULL;
    for (const Obstacle *obstacle = obstacles->items; obstacle < obstacles->items + obstacles->count;
         obstacle++) {
        uint32_t bias = (uint32_t)access->memory.offset - (uint32_t)obstacle->offset + CLOSE;
        Arg terms[] = {whole(access->args[INPUT_BASE].value), negation(whole(obstacle->base)),
                       number(builder, bias)};
        Value *distance = build_operation(builder, IR_SUM, 0, terms, COUNT_OF(terms));
        Arg earlier = whole(apart);
        apart = build_compare(builder, IF_GREATER, false, whole(distance), number(builder, 2 * CLOSE),
                              apart ? &earlier : NULL);
    }
    return apart;
}
