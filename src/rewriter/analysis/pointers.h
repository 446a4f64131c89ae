// Addresses: which values point into the thread's stack, and where.
#pragma once

#include "rewriter/analysis/range.h"

typedef struct {
    Range offset;    // from the top of the stack, so the frame is below 0
    bool is_pointer; // it derives from the stack pointer
    bool is_placed;  // `offset` is known
    bool is_generic; // the local window's base has been added
    uint8_t growth;
} Pointer;

typedef struct {
    Pointer *of_value;
    Ranges numbers;
    // An instruction that does something with a stack address that cannot be followed, or -1. Then
    // anything may read or write the frame.
    int32_t escape;
} Pointers;

void pointers_build(const Analysis *analysis, Pointers *pointers);

// Where the address operand of a local load or store points. False when it is not one stack address.
bool pointer_of_access(Pointers *pointers, int32_t index, unsigned operand, Range *offset);
