// Loads and stores through different pointers may pass each other in a thread whose addresses lie apart.
// The thread tests that as it runs, and where they are close, it runs the narrow accesses as well.
#pragma once

#include "rewriter/ir/builder.h"

// An address in a register, near which a group must not lie.
typedef struct {
    Value *base;
    int32_t offset;
} Obstacle;

enum { MAX_OBSTACLES = 3 };

typedef struct {
    Obstacle items[MAX_OBSTACLES];
    unsigned count;
} Obstacles;

// Whether it is an unguarded global or generic access, at a general register plus its offset.
bool has_plain_address(const Inst *access);

// Adds `other` to what `access` must keep clear of. False if their distance cannot be tested.
bool add_obstacle(const Function *function, Obstacles *obstacles, const Inst *access, const Inst *other);

// Whether the addresses of the obstacles are known at the instruction. `numbers` are from number_insts.
bool are_known_at(const Obstacles *obstacles, const Inst *inst, const uint32_t *numbers);

// A predicate that holds if the access lies apart from them all.
Value *build_distance_test(Builder *builder, const Obstacles *obstacles, const Inst *access);
