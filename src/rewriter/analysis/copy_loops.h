// Loops that only copy constant memory, such as a parameter, to the stack. They are found by running them.
#pragma once

#include "rewriter/analysis/frame.h"

// What a value is in one trip of the loop.
typedef struct {
    enum { HOLDS_UNKNOWN, HOLDS_NUMBER, HOLDS_ADDRESS, HOLDS_BANK_BYTES } kind;
    uint32_t word;  // the number, an offset from the top of the stack, or a bank_content
    unsigned bytes; // how many of its low bytes come from the bank
} Held;

typedef struct {
    const Frame *frame;
    Held *held;    // by value; after the last trip
    size_t effort; // the instructions run so far, in all loops
    BasicBlock *block;
    Content *contents; // by byte of the frame: what the loop leaves there, or 0 if it writes nothing
    Value *base;       // a stack address from before the loop
    uint32_t stores, widest_store;
} CopyLoop;

// A quick test that needs no analysis of the frame.
bool has_shape_of_copy(const BasicBlock *block);

CopyLoop copy_loops_begin(const Frame *frame);

// Whether the block is such a loop all by itself, and no value leaves it but numbers and stack addresses.
bool run_copy_loop(CopyLoop *loop, BasicBlock *block);

bool is_used_after_loop(const Value *value);
