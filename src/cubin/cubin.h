// A cubin as a list of functions with their resources. This layer knows nothing about instructions.
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

enum { CONSTANT_BANKS = 32 };

typedef struct {
    uint32_t registers;
    uint32_t frame_bytes;  // the function's own stack frame
    uint32_t stack_bytes;  // with its callees; UINT32_MAX when recursion makes it unknown
    uint32_t shared_bytes; // static, including what the architecture reserves at its start
    uint32_t barriers;
    uint32_t max_threads[3];      // launch bounds; 0 when none
    uint32_t required_threads[3]; // the one block shape that may be launched; 0 when any
    uint32_t register_limit;      // the compiler's cap; 0 when none
} Resources;

typedef struct {
    uint32_t offset, size; // from CubinFunction.parameter_base
} Parameter;

// A symbol inside a kernel's own text section.
typedef struct {
    const char *name;
    uint32_t offset, size;
} Subroutine;

// A relocation that patches the function's code: that operand's bits are not its real value.
typedef struct {
    uint32_t offset, type;
    uint32_t symbol;
    const char *symbol_name;
    int64_t addend;
    bool into_own_code; // then the addend is an offset in this function
} CodeRelocation;

typedef VEC(uint32_t) Offsets;

// One text section.
typedef struct {
    const char *name;
    bool is_kernel;
    Bytes code;
    Resources resources;
    uint32_t parameter_base; // in constant bank 0
    VEC(Parameter) parameters;
    VEC(Subroutine) subroutines;
    VEC(CodeRelocation) relocations; // sorted by offset
    Offsets pinned;                  // instructions that attributes describe, which must stay as they are
    Bytes constant_banks[CONSTANT_BANKS]; // as the function sees them: its own sections and the module's
    const char *immovable;                // why its code cannot be moved, or NULL
} CubinFunction;

typedef struct {
    Bytes image;
    int sm;
    bool relocatable;
    VEC(CubinFunction) functions; // in section order
    struct CubinElf *elf;
} Cubin;

// `image` must outlive the result. An open cubin may be read from several threads.
bool cubin_open(Arena *arena, Bytes image, Cubin *cubin, Error *error);

// Bare code as a cubin of one kernel. cubin_write then gives bare code back.
void cubin_open_raw(Arena *arena, Bytes code, int sm, Cubin *cubin);

typedef struct {
    uint32_t old_offset, new_offset;
} OffsetPair;
typedef VEC(OffsetPair) OffsetMap; // sorted by old offset

// A changed 32-bit word of a constant bank: a jump table's entry.
typedef struct {
    uint32_t bank, offset, value;
} ConstantPatch;

typedef struct {
    Bytes code; // empty: the function stays as it is
    // Where each surviving instruction went: absent when deleted, repeated when copied.
    OffsetMap instructions;
    // For every old instruction, and for the end of the code: where control that went there goes now.
    // New offsets never decrease. An old offset that is not listed (a control word) takes the next entry.
    OffsetMap places;
    VEC(ConstantPatch) constant_patches;
    Resources resources;
} FunctionUpdate;

// `updates` has one entry for each function. With no change, the result is the input byte for byte.
bool cubin_write(Arena *arena, const Cubin *cubin, const FunctionUpdate *updates, Bytes *image, Error *error);
