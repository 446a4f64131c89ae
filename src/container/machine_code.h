// The addresses that host code computes by itself. The linker leaves no relocation for them.
#pragma once

#include "base/bytes.h"

typedef enum {
    HOST_ADDRESS, // worked out from the instruction's own address
    HOST_PAGE,    // likewise, but only the 4 KiB page that holds what is meant
    HOST_NUMBER,  // a constant, which may be an address in a program that loads at a fixed one
    HOST_WIDE,    // a 64-bit constant, which may also be a distance from the global offset table
} HostOperand;

enum { CODE_PAGE_BYTES = 1 << 12 };

typedef struct {
    void (*visit)(void *context, HostOperand meaning, uint64_t value);
    void *context;
} OperandVisitor;

// `address` is where the code is loaded. Both would rather report a value too many than miss one.
void x86_64_visit_operands(Bytes code, uint64_t address, OperandVisitor visitor);
void aarch64_visit_operands(Bytes code, uint64_t address, OperandVisitor visitor);
