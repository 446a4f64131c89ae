// What has been worked out about one instruction on its own. A kernel is analysed several times, and few of
// its instructions change in between. Decoding or editing an instruction drops its memo.
#pragma once

#include "isa/access.h"
#include "isa/kernel.h"

// One register that an instruction reads or writes.
typedef struct {
    Location location;
    uint8_t operand; // its index, or GUARD_OPERAND
    uint8_t part;    // its place in the operand's tuple
} Access;

typedef struct Memo {
    union {
        // The memo of all that differ from it in the numbers of their general registers alone.
        struct Memo *shape;
        Arena *arena; // without a shape: what holds it, and all that hangs from it
    };
    const struct OperationMemo *operation; // the rewriter's; NULL until it is asked for
    uint16_t read_count, write_count;
    uint16_t register_end; // one past the highest general register that it names, or 0
    bool has_shape : 1;
    bool ties_registers : 1; // it has a tuple of general registers, or must read and write the same one
    bool has_odd_tuple : 1;  // one of general or uniform registers that is not aligned
    bool reads_bank : 1;
    Access accesses[]; // the reads, the guard's first, and then the writes
} Memo;

// This many accesses can always be read. Those past the real ones are zero.
enum { PADDED_ACCESSES = 8 };

// The bits that must be zero in the number of a tuple's first register.
static inline unsigned odd_tuple_bits(unsigned width) {
    return width > 2 ? 3 : width > 1;
}

Memo *memo_build(Arena *arena, Instruction *instruction);

static inline Memo *memo_of(const Kernel *kernel, int32_t index) {
    Memo *memo = kernel->code.items[index].memo;
    return memo ? memo : memo_build(kernel->arena, &kernel->code.items[index]);
}

// The register count that the code itself needs, reserved ones included. Callees elsewhere may need more.
uint32_t kernel_register_count(const Kernel *kernel);
