// Which registers of one file are taken at each point of the code.
#pragma once

#include "rewriter/codegen/bundles.h"

enum { MOST_REGISTERS = 256, REGISTER_WORDS = MOST_REGISTERS / 64 };

typedef struct {
    uint64_t words[REGISTER_WORDS];
} RegisterSet;

typedef struct {
    int first;          // the Location of register 0
    int count;          // registers from this one up do not exist, or are past the budget
    RegisterSet usable; // by bundles that are not fixed
    unsigned words;     // for each point
    uint64_t *taken;
} RegisterFile;

RegisterFile new_register_file(Arena *arena, Location first, int count, RegisterSet usable,
                               uint32_t point_count);

// At the bundle's base.
void occupy(RegisterFile *file, const Bundle *bundle);
void vacate(RegisterFile *file, const Bundle *bundle);

bool is_taken(const RegisterFile *file, int location, uint32_t point);

// Whether the bundle could lie there if the file were empty.
bool is_allowed(const RegisterFile *file, const Bundle *bundle, int base);

// By lane, from the bundle's lowest: the registers that are taken somewhere in its ranges.
typedef struct {
    RegisterSet lanes[MAX_LANES];
} Obstacles;

void find_obstacles(const RegisterFile *file, const Bundle *bundle, Obstacles *obstacles);
// The base must be allowed.
bool is_clear(const RegisterFile *file, const Bundle *bundle, const Obstacles *obstacles, int base);
