// Gives words of the frame a new home, in registers or in shared memory, and rewrites their accesses.
#pragma once

#include "rewriter/passes/stack.h"

typedef struct {
    enum { HOME_STACK, HOME_REGISTER, HOME_SHARED } kind;
    uint32_t place; // the register, or the word's number among those in shared memory
} Home;

// Byte x of the moved words lies at base + start + x * columns, where x is a multiple of `element`; the bytes
// of an element stay together. Each lane's `base` is in a bank of its own.
typedef struct {
    unsigned base; // a register
    uint32_t start, columns, element;
} SharedLayout;

// `homes` is by word; an array's words have one kind of home, and consecutive places in shared memory.
// `layout` may be NULL when nothing goes there.
void relocate_accesses(FrameEdit *change, const Home *homes, const SharedLayout *layout);

// Instructions that an access takes once its words are in registers, or negative when it cannot be done.
double register_access_length(const FrameAccess *access);
// The cost of an access once its words are in shared memory.
double shared_access_cost(const FrameAccess *access, uint32_t element);
