// One function's code with its addresses turned into labels, so that instructions can come and go.
#pragma once

#include "cubin/cubin.h"
#include "isa/instruction.h"

typedef VEC(Instruction) Instructions;
typedef VEC(int32_t) Indices;

// The targets of one indirect branch, kept as 32-bit offsets in a constant bank.
typedef struct {
    int32_t branch;
    uint32_t bank, offset;
    Indices targets;
    uint32_t load_origin; // of the instruction that reads it; set by lifting
} JumpTable;

// An original instruction's offset, and the index of the instruction that now takes control there.
typedef struct {
    uint32_t offset;
    int32_t index;
} Place;
typedef VEC(Place) Places;

// A label is an index into `code`: Instruction.target, the members of JumpTable, and Place.index.
typedef struct {
    Arena *arena;
    const Arch *arch;
    const CubinFunction *function;
    Instructions code; // without control words, and without the self-branch and NOPs that pad the section
    VEC(JumpTable) jump_tables;
    Places places; // sorted by offset; the last is the padding's, with the index where this version ends
    // The same for each further version. Code that has any is finished: no edit moves them.
    VEC(Places) fallbacks;
    Resources resources;
    Bytes appended_constants; // see CubinFunction.spare_constants
} Kernel;

// The register count that the code itself needs, reserved ones included. Callees elsewhere may need more.
uint32_t kernel_register_count(const Kernel *kernel);
