// The statements of one function's body to a Kernel.
#pragma once

#include "program/assembler/source.h"

typedef struct {
    Kernel kernel;
    const Statement **sources; // by instruction
    bool changed;              // whether it differs from the original in any way
} Assembly;

// `original` is the lifted kernel that the text was made from; for new code, one with no instructions.
// A statement that still says what the instruction at its origin says keeps that instruction's bits. New,
// changed and moved ones, and those with no control code, are marked as edited.
bool kernel_assemble(Arena *arena, const Kernel *original, const Statement *statements, size_t count,
                     Assembly *assembly, Error *error);
